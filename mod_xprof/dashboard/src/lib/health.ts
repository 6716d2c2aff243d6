/* SPDX-License-Identifier: Apache-2.0 */
import type { ApiError } from './api';
import { createSignal, useSignal } from './signal';

export interface Probe {
  sapi: string;
  php_version: string;
  version: string;
  monitors: 'patch' | 'observer' | 'none';
  message: string | null;
  last_seen: number;
}

export interface Health {
  version: string;
  server?: { mpm: string; pid: number; started: number };
  collector?: { running: boolean; pid: number; restarts: number };
  probes?: Probe[];
  store?: { bytes?: number; max_bytes?: number };
  dropped?: Record<string, number>;
  problems?: string[];
}

/** The last reply of /api/health, which the shell polls. */
export const healthSignal = createSignal<{
  health?: Health;
  error?: ApiError;
  reload?: () => void;
}>({});

export function useHealth() {
  return useSignal(healthSignal);
}
