/* SPDX-License-Identifier: Apache-2.0 */
import type { Unit } from '../../flamegraph/types';
import { request } from '../../lib/api';
import type { Params } from '../../lib/params';

export interface ProfEvent {
  name: string;
  unit: Unit;
  interval: number;
  /** Why this machine cannot count it. */
  unavailable: string | null;
}

interface Run {
  name: string;
  event: string;
  start: number;
  duration_ms: number;
}

export interface Session extends Run {
  remaining_ms: number;
}

export interface Result extends Run {
  samples: number;
  dropped: number;
  bytes: number;
  error: string | null;
}

export interface Results {
  running: Session | null;
  results: Result[];
}

const EVENTS: Record<string, { label: string; purpose: string } | undefined> = {
  cpu: { label: 'CPU', purpose: 'Where workers spend processor time.' },
  wall: { label: 'Wall clock', purpose: 'Where requests spend their time, running or waiting.' },
  alloc: { label: 'Allocations', purpose: 'Who asks PHP, APR pools and malloc for memory.' },
  lock: { label: 'Locks', purpose: 'Who waits for mutexes, file locks and PHP sessions.' },
  'page-faults': { label: 'Page faults', purpose: 'Where memory is first touched.' },
};

export function eventLabel(name: string): string {
  return EVENTS[name]?.label ?? name;
}

export function eventPurpose(name: string): string {
  return EVENTS[name]?.purpose ?? 'Where the processor counts this event.';
}

export function resultPath(name: string): string {
  return `prof/results/${encodeURIComponent(name)}`;
}

export interface Started {
  /** The name that the session's result will have. */
  result: string | undefined;
  /** What the server changed of the parameters, such as an interval that was too short. */
  notes: string[];
}

export async function startSession(params: Params): Promise<Started> {
  const { headers, text } = await request('prof', params);
  return {
    result: /([^/.]+)\.[^/]*$/.exec(headers.get('Refresh') ?? '')?.[1],
    notes: text.split('\n').filter((line) => line.startsWith('Note: ')),
  };
}

export function stopSession() {
  return request('prof', {}, { method: 'DELETE' });
}
