/* SPDX-License-Identifier: Apache-2.0 */
/** The identity by which routes address a monitor. */
export type Mfa = [mod: string, fun: string, arity: number | '_'];

export interface Monitor {
  mfa: Mfa;
  query: string;
  /** Differs once the monitor has been stopped and started again. */
  instance: string;
  graph_type: 'percentiles' | 'grid';
  state?: 'active' | 'waiting' | 'untimed';
  message?: string | null;
}

export type TraceStatus = 'initialized' | 'running' | 'paused' | 'overflow';

/** The second that ends at `time`. */
export interface Second {
  time: number;
  /** Monitors were paused for all or part of it. */
  paused?: boolean;
}

/** One second of calls. Durations are microseconds. */
export interface LatencySample extends Second {
  count: number;
  mean: number;
  p50: number;
  p90: number;
  p99: number;
  max: number;
  /** With retmatch: all calls, where `count` has only those that matched. */
  total_count?: number;
  buckets?: [upperUs: number, count: number][];
}

/** One second of calls, counted by label. */
export type GridSample = Second & Record<string, unknown>;

export interface CapturedCall {
  id: number;
  pid: string;
  call_time: number;
  args: string;
  res: string;
  trace_id?: string | null;
  time?: number;
}

export interface Capture {
  /** -1 before the first capture. */
  capture_id: number;
  threshold: number;
  limit: number;
  has_more: boolean;
  items: CapturedCall[];
}

export interface ChartProps {
  monitor: Monitor;
  /** How much history to show. */
  seconds: number;
  polling: boolean;
}

export function mfaParams([mod, fun, arity]: Mfa) {
  return { mod, fun, arity };
}

/** "wpdb::query", "get_option" or "hook:mod_rewrite:translate_name". */
export function targetName([mod, fun]: Mfa): string {
  if (mod === 'php:' || (mod === 'hook:core' && fun === 'request')) return fun;
  return mod.startsWith('hook:') ? `${mod}:${fun}` : `${mod}::${fun}`;
}

/** Whether a query, or a function's name, stands for this monitor. */
export function isMonitorOf(monitor: Monitor, text: string): boolean {
  const [mod, , arity] = monitor.mfa;
  const suffix = arity === '_' || mod.startsWith('hook:') ? '' : `/${arity}`;
  return (
    monitor.query === text ||
    (targetName(monitor.mfa) + suffix).toLowerCase() === text.toLowerCase()
  );
}

/** Whether a query only names a function, with no guard, pattern or command. */
export function isPlain(query: string): boolean {
  return !/[\s(#]/.test(query);
}
