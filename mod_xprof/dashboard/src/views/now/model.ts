/* SPDX-License-Identifier: Apache-2.0 */
import type { Culprit, Stacked } from '../../components/Code';

export interface Running extends Stacked {
  id: string;
  origin: string;
  method: string;
  url: string;
  vhost: string;
  clientip: string;
  pid: number;
  elapsed_ms: number;
  db_count: number;
  remote_count: number;
  phase: string;
  cause: Culprit | null;
  /** How long ago PHP was last seen at this stack. */
  stack_age_ms: number | null;
  /** What it is blocked in. */
  activity: { kind: string; detail: string; elapsed_ms: number } | null;
}

/** An ended request keeps what was last known of it. */
export interface Listed extends Running {
  ended?: boolean;
}

export const SLOW_MS = 1000;
const MOST_ENDED = 20;

/**
 * The running requests, oldest first, and then those that ended after being slow. A request that the
 * user is reading stays in its place.
 */
export function withEnded(running: Running[], last: Listed[], unfolded: Set<string>): Listed[] {
  const ids = new Set(running.map(({ id }) => id));
  const ended = last.filter(({ id }) => !ids.has(id)).map((it) => ({ ...it, ended: true }));
  const list: Listed[] = [...running];
  for (const request of ended.filter(({ id }) => unfolded.has(id))) {
    list.splice(
      last.findIndex(({ id }) => id === request.id),
      0,
      request,
    );
  }
  const slow = ended.filter(({ id, elapsed_ms }) => !unfolded.has(id) && elapsed_ms >= SLOW_MS);
  return [...list, ...slow.slice(0, MOST_ENDED)];
}
