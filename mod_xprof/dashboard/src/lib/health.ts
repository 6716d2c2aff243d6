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

/** How far back a class of traces reaches, in Unix seconds. */
export interface Reach {
  oldest: number | null;
  thinned_until: number | null;
}

export interface Health {
  version: string;
  /** The names in XProfSites. If there are any, nothing is told of the server. */
  sites?: string[] | null;
  server?: { mpm: string; pid: number; started: number };
  collector?: { running: boolean; pid: number; restarts: number };
  probes?: Probe[];
  store?: { bytes?: number; max_bytes?: number; reach?: Record<string, Reach> | null };
  dropped?: Record<string, number>;
  problems?: string[];
  source_links?: { template: string; root: string }[];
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

/** False where XProfSites refuses monitors, profiles and call graphs. */
export function servesWholeServer(): boolean {
  return !healthSignal.get().health?.sites;
}

export function useWholeServer(): boolean {
  useHealth();
  return servesWholeServer();
}
