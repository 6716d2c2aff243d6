/* SPDX-License-Identifier: Apache-2.0 */
import { formatBytes, formatCount, formatUs } from '../../lib/format';

export type Metric = 'wt' | 'cpu' | 'io' | 'mu' | 'pmu' | 'mem.na' | 'mem.nf' | 'mem.aa';
export type Part = 'inclusive' | 'exclusive';
export type Labels = Record<string, string>;

/** A sum over profiles. What was not recorded is missing; `as` counts the profiles. */
export type Cost = Partial<Record<Metric | 'ct' | 'as', number>>;

export interface FunctionCost extends Record<Part, Cost> {
  name: string;
}

export interface Functions {
  total: Cost;
  /** How many of the profiles recorded each metric. */
  recorded: Cost;
  peak_memory: number | null;
  edges: number;
  symbols: number;
  matched: number;
  functions: FunctionCost[];
}

export interface Listing {
  id: string;
  labels: Labels;
  start: number;
  profiles: number;
  edges: number;
  wt: number;
  cpu: number | null;
  cpu_profiles: number | null;
  peak_memory: number | null;
  uploaded: boolean;
  /** The rest are a single profile's. */
  time?: number;
  file?: string | null;
  trace_id?: string | null;
}

export interface Listings {
  aggregates: Listing[];
  profiles: Listing[];
}

export const UPLOADS = 'api/callgraphs/uploads';

export interface Uploads {
  uploads: Listing[];
}

export const ROOT = 'main()';

interface MetricInfo {
  label: string;
  format: (value: number) => string;
  /** Its name in the aggregator's replies. */
  key: string;
}

export const METRICS: Record<Metric, MetricInfo> = {
  wt: { label: 'Wall time', format: formatUs, key: 'wt' },
  cpu: { label: 'CPU time', format: formatUs, key: 'cpu' },
  io: { label: 'I/O time', format: formatUs, key: 'io' },
  mu: { label: 'Memory', format: formatBytes, key: 'mu' },
  pmu: { label: 'Peak memory', format: formatBytes, key: 'pmu' },
  'mem.na': { label: 'Allocations', format: formatCount, key: 'mac' },
  'mem.nf': { label: 'Frees', format: formatCount, key: 'mf' },
  'mem.aa': { label: 'Bytes allocated', format: formatBytes, key: 'ma' },
};

export function recordedMetrics(total: Cost): Metric[] {
  return (Object.keys(METRICS) as Metric[]).filter((metric) => metric in total);
}

/** Top traces and the graph are ranked by a time. */
export function isTime(metric: Metric): boolean {
  return METRICS[metric].format === formatUs;
}

/** XhRenderValueStat, asked for with raw=1. */
export type RawStat = Record<string, string | undefined>;

export function costOf(stat: RawStat): Cost {
  const keys = [...Object.entries(METRICS).map(([name, { key }]) => [name, key]), ['ct', 'ct']];
  return Object.fromEntries(
    keys.flatMap(([name = '', key = '']) => (key in stat ? [[name, Number(stat[key])]] : [])),
  );
}

/** What every tab shows, and how. */
export interface Lens {
  /** Select the profiles. The server ignores `profiles`: it makes a tab load again when more come. */
  params: { aggregate: string; tz: string; profiles?: number };
  metric: Metric;
  total: Cost;
  /** The metric's value as text: per profile or in sum, as the user chose. */
  show: (cost: Cost) => string;
  showCalls: (cost: Cost) => string;
  /** Of the whole; not a number if that is not positive. */
  share: (cost: Cost) => number;
}

export function makeLens(
  params: Lens['params'],
  metric: Metric,
  { total, recorded }: Functions,
  sum: boolean,
): Lens {
  const divisor = (of: Metric | 'ct') => (sum ? 1 : Math.max(recorded[of] ?? 1, 1));
  const whole = total[metric] ?? 0;
  return {
    params: { ...params, profiles: total.as },
    metric,
    total,
    show: (cost) => METRICS[metric].format((cost[metric] ?? 0) / divisor(metric)),
    showCalls: ({ ct }) => formatCount(ct === undefined ? ct : ct / divisor('ct')),
    share: (cost) => (whole > 0 ? (cost[metric] ?? 0) / whole : NaN),
  };
}
