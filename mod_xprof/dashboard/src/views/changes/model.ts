/* SPDX-License-Identifier: Apache-2.0 */
import type { Culprit } from '../../components/Code';
import { href } from '../../lib/router';
import { viewLink } from '../../search/selection';
import type { Difference } from '../merged/Differences';

export interface Deploy {
  id: string;
  time: number;
  name: string;
  source: string;
  vhost: string | null;
  description: string;
  verdict: 'worse' | 'better' | 'unchanged' | 'too-little-traffic' | null;
  message: string | null;
  is_final: boolean;
}

/** The traces on both sides of a change. */
export interface Periods {
  filter: string;
  origin: string;
  after: number;
  before: number;
  base_after: number;
  base_before: number;
}

export interface Change {
  kind: string;
  endpoint: string;
  cause: Culprit | null;
  message: string;
  example: string | null;
  comparison: Periods;
}

export interface Verdict extends Deploy {
  changes: Change[];
  judged: number;
  unjudged: number;
  requests: number;
  base_requests: number;
}

export interface Incident {
  id: string;
  kind: string;
  endpoint: string | null;
  endpoints: string[];
  endpoint_count: number;
  vhost: string | null;
  host: string;
  start: number;
  end: number | null;
  accepted: boolean;
  muted: boolean;
  message: string;
  cause: Culprit | null;
  examples: string[];
  deploy: string | null;
  comparison: Periods;
}

export interface Doing {
  phase: string;
  activity: string | null;
  subject: string | null;
  cause: Culprit | null;
}

export interface Workers {
  waits: (Doing & { count: number })[];
  requests: (Doing & { id: string; endpoint: string; elapsed_ms: number; holds_lock: boolean })[];
}

export interface Evidence extends Incident {
  differences: Difference[];
  has_flamegraph: boolean;
  workers: Workers | null;
}

export const REFRESH_MS = 10_000;

export const incidentLink = (id: string) => href(['changes', 'incident', id]);
export const deployLink = (id: string) => href(['changes', 'deploy', id]);

function selectionOf({ filter, origin }: Periods, after: number, before: number | null) {
  return {
    filter,
    site: '',
    origin: origin === 'http' ? '' : origin,
    after: `@${after}`,
    before: before === null ? '' : `@${before}`,
  };
}

/** The traces from the change on, up to `end`; null is no end. */
export function tracesLink(periods: Periods, end: number | null): string {
  return viewLink('traces', selectionOf(periods, periods.after, end));
}

export function earlierTracesLink(periods: Periods): string {
  return viewLink('traces', selectionOf(periods, periods.base_after, periods.base_before));
}

export function comparedLink(periods: Periods): string {
  return viewLink('flamegraph', selectionOf(periods, periods.after, periods.before), {
    compare: 'custom',
    base_after: `@${periods.base_after}`,
    base_before: `@${periods.base_before}`,
  });
}
