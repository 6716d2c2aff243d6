/* SPDX-License-Identifier: Apache-2.0 */
import type { Culprit } from '../../components/Code';
import type { Component } from '../../components/ComponentsTable';
import type { Finding } from '../../components/Findings';
import type { Hook } from '../../components/Hooks';
import type { Layers } from '../../components/Layers';
import type { Params } from '../../lib/params';
import { apiParams, type Selection } from '../../search/selection';

/** Figures of a set of requests. */
export interface Figures extends Layers {
  count: number;
  errors: number;
  total_ms: number;
  mean_ms: number | null;
  p50_ms: number | null;
  p95_ms: number | null;
  p99_ms: number | null;
  filter: string;
  errors_filter: string;
}

/** Something that recurs across traces. */
export interface Group {
  traces: number;
  count: number;
  errors: number;
  time_ms: number;
  /** The id of its costliest trace. */
  example: string;
  filter: string;
}

export interface Overview {
  range: { after: number | null; before: number };
  sampled: boolean;
  incomplete?: boolean;
  totals: Figures;
  series: {
    step: number;
    time: number[];
    count: number[];
    errors: number[];
    p50_ms: (number | null)[];
    p95_ms: (number | null)[];
    p99_ms: (number | null)[];
  };
  endpoints: (Figures & { endpoint: string; example: string; max_memory: number | null })[];
  findings: (Group & Finding)[];
  statements: (Group & Culprit & { fingerprint: string })[];
  remote_hosts: (Group & { host: string })[];
  calls: (Group & Culprit & { kind: string; name: string; hits: number; misses: number })[];
  errors: (Group & Culprit & { type: string; message: string })[];
  components: (Group & Component)[];
  hooks: (Group & Hook)[];
}

/** Without `after` the route would sum one hour, so a selection with no start names the epoch. */
export function overviewParams(selection: Selection): Params {
  return { ...apiParams(selection), after: selection.after || '@0' };
}

/** Selects the requests at or above a percentile, which is an estimate and so is rounded down. */
export function atLeast(ms: number | null): string {
  return ms ? `duration >= ${Math.floor(ms * 0.98 * 10) / 10}ms` : '';
}
