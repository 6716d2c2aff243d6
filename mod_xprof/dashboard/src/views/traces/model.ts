/* SPDX-License-Identifier: Apache-2.0 */
import type { Outcome } from '../../components/Badge';
import type { Culprit, Stacked } from '../../components/Code';
import type { Component } from '../../components/ComponentsTable';
import type { Finding } from '../../components/Findings';
import type { Hook } from '../../components/Hooks';
import type { Layers } from '../../components/Layers';
import type { Range } from '../../search/selection';

export interface Summary extends Outcome {
  id: string;
  start: number;
  duration_ms: number;
  url: string;
  clientip: string;
  partial: boolean;
  host: string;
  vhost: string;
  endpoint: string;
  db_count: number;
  db_ms: number;
  remote_count: number;
  remote_ms: number;
  wait_ms: number;
  cache_ms?: number;
  /** Null if the worker did not live to report them. */
  cpu_ms: number | null;
  memory: number | null;
  error_count: number;
  finding_kinds: string[];
  user_id: string;
  /** How many requests this trace stands for. */
  weight: number;
}

export interface TracePage {
  traces: Summary[];
  next: string | null;
  incomplete?: boolean;
  range: Range;
}

/** Only the point of a job or a command has `failed`. */
export type Point = [
  start: number,
  durationMs: number,
  status: number,
  id: string,
  failed?: boolean,
];

export interface Scatter {
  points: Point[];
  sampled: boolean;
  range: Range;
}

/** From the start of the request. */
export interface Interval {
  start_ms: number;
  duration_ms: number;
}

/** Something that PHP code did and waited for. */
export interface Call extends Interval, Stacked, Culprit {
  unfinished: boolean;
}

export interface Query extends Call {
  sql: string;
  fingerprint: string;
  driver: string;
  error: string | null;
}

export interface RemoteCall extends Call {
  method: string;
  url: string;
  status: number | null;
  error: string | null;
  /** In the traceparent header that it carried. */
  span_id: string | null;
  aws?: { service: string; operation: string } | null;
}

export interface Span extends Call {
  kind: 'custom' | 'sleep' | 'session-lock' | 'lock';
  name: string;
}

/** A call that is no query, remote call or span: to a cache, say, or a program. */
export interface OtherCall extends Call {
  kind: string;
  system: string;
  operation: string;
  subject: string;
  detail: string;
  status: number;
  hits: number;
  misses: number;
  error: string | null;
}

export interface PhpError extends Stacked, Culprit {
  type: string;
  message: string;
  count: number;
  silenced: boolean;
  /** The application caught it, and the request failed. */
  handled: boolean;
  fatal: boolean;
  start_ms: number;
}

export interface TraceFinding extends Finding {
  cost_ms: number;
}

export type Values = Record<string, unknown>;

export interface Trace extends Summary {
  protocol: string;
  user: string;
  useragent: string;
  traceparent: string | null;
  pid: number;
  command: string | null;
  /** Why the jobs in this trace have no traces of their own. */
  job_problem: string | null;
  memory_growth: number | null;
  bytes_in: number;
  bytes_out: number;
  labels: Values;
  annotations: Values;
  php: {
    sapi: string;
    version: string;
    script: string;
    opcache: string;
    memory_limit: number;
    sample_interval_ms: number;
    samples: number;
    sampling_problem: string;
  } | null;
  layers: Layers;
  request: { get: Values; post: Values; cookie: Values; server: Values };
  response: { status: number; headers: Values };
  phases: (Interval & { name: string })[];
  queries: Query[];
  remote: RemoteCall[];
  errors: PhpError[];
  spans: Span[];
  calls: OtherCall[];
  /** Calls past a list's limit. `call` is the first of them, with the duration of all. */
  summed: { list: string; count: number; call: Call }[];
  findings: TraceFinding[];
  components: Component[];
  hooks: Hook[];
  cut: { what: string; count: number }[];
}
