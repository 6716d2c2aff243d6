/* SPDX-License-Identifier: Apache-2.0 */
import { useMemo } from 'preact/hooks';
import { log2Axis } from '../../charts/axes';
import { HeatMap, type Cell } from '../../charts/HeatMap';
import { TimeChart, type Series } from '../../charts/TimeChart';
import { Stat, Stats } from '../../components/Stat';
import { Empty, ErrorNotice } from '../../components/States';
import { formatCompact, formatCount, formatPercent, formatUs } from '../../lib/format';
import type { ChartProps, LatencySample } from './model';
import { recent, useSamples } from './useSamples';

const PERCENTILES = [
  { key: 'p50', color: '--series-1' },
  { key: 'p90', color: '--series-2' },
  { key: 'p99', color: '--series-3' },
  { key: 'max', color: '--series-4' },
  { key: 'mean', color: '--series-5' },
] as const;

/** The server's buckets are half an octave wide. */
const BUCKET_OCTAVES = 0.5;
const LEAST_OCTAVES_SHOWN = 4;

function latencySeries(samples: LatencySample[]): Series[] {
  return PERCENTILES.map(({ key, color }) => ({
    label: key,
    color,
    values: samples.map((sample) => (sample.count > 0 ? sample[key] : null)),
  }));
}

function countSeries(samples: LatencySample[]): Series[] {
  const counted = { label: 'calls', color: '--series-1', values: samples.map((it) => it.count) };
  if (samples[0]?.total_count === undefined) return [counted];
  return [
    { label: 'all', color: '--series-5', values: samples.map((it) => it.total_count ?? 0) },
    { ...counted, label: 'matched' },
  ];
}

function heatCells(samples: LatencySample[]): { cells: Cell[]; extent: [number, number] } {
  const rowOf = (upperUs: number) =>
    (Math.round(Math.log2(Math.max(upperUs, 1)) / BUCKET_OCTAVES) - 1) * BUCKET_OCTAVES;
  const cells = samples.flatMap(({ time, buckets = [] }) =>
    buckets
      .filter(([, count]) => count > 0)
      .map(([upperUs, count]) => ({ time: time - 1, row: rowOf(upperUs), count })),
  );
  if (cells.length === 0) return { cells, extent: [6, 20] };
  const low = cells.reduce((least, { row }) => Math.min(least, row), Infinity);
  const high = cells.reduce((most, { row }) => Math.max(most, row), low) + BUCKET_OCTAVES;
  const margin = Math.max((LEAST_OCTAVES_SHOWN - (high - low)) / 2, BUCKET_OCTAVES);
  return { cells, extent: [low - margin, high + margin] };
}

function Summary({ samples }: { samples: LatencySample[] }) {
  const sum = (value: (sample: LatencySample) => number, over = samples) =>
    over.reduce((total, sample) => total + value(sample), 0);
  const calls = sum(({ count }) => count);
  const timeSpent = ({ count, mean }: LatencySample) => count * mean;
  const spent = sum(timeSpent);
  const measured = samples.filter(({ paused }) => !paused);
  const pausedSeconds = samples.length - measured.length;
  const rate = (value: (sample: LatencySample) => number, format: (rate: number) => string) =>
    measured.length > 0 && `${format(sum(value, measured) / measured.length)}/s`;
  const latest = samples.findLast(({ count }) => count > 0);
  const slowest = latest && Math.max(...samples.map(({ max }) => max));
  return (
    <Stats>
      <Stat
        label="Calls"
        value={formatCount(calls)}
        detail={rate(({ count }) => count, formatCount)}
      />
      {samples[0]?.total_count !== undefined && (
        <Stat label="Matched" value={formatPercent(calls / sum((it) => it.total_count ?? 0))} />
      )}
      <Stat label="Latest p50" value={formatUs(latest?.p50)} />
      <Stat label="Latest p99" value={formatUs(latest?.p99)} />
      <Stat label="Mean" value={formatUs(latest && spent / calls)} />
      <Stat label="Slowest" value={formatUs(slowest)} />
      <Stat label="Time spent" value={formatUs(spent)} detail={rate(timeSpent, formatUs)} />
      {pausedSeconds > 0 && (
        <Stat label="Paused" value={`${pausedSeconds} s`} detail="not in rates" />
      )}
    </Stats>
  );
}

export function LatencyCharts({ monitor, seconds, polling }: ChartProps) {
  const { samples, error } = useSamples<LatencySample>(monitor, polling);
  const { span, pauses, shown, times, latency, counts, heat } = useMemo(() => {
    const { span, shown, pauses } = recent(samples, seconds);
    return {
      span,
      pauses,
      shown,
      times: shown.map(({ time }) => time - 1),
      latency: latencySeries(shown),
      counts: countSeries(shown),
      heat: heatCells(shown),
    };
  }, [samples, seconds]);

  if (error) return <ErrorNotice error={error} />;
  if (shown.every(({ count, total_count }) => !count && !total_count)) {
    if (shown.length > 0 && shown.every(({ paused }) => paused)) {
      return <Empty title="Paused for this whole window">Calls are not counted meanwhile.</Empty>;
    }
    return <Empty title="No calls in this window">The charts fill as the site calls it.</Empty>;
  }
  return (
    <>
      <Summary samples={shown} />
      <div class="columns monitor-charts">
        <div>
          <TimeChart
            title="Latency"
            height={170}
            series={latency}
            format={formatUs}
            logarithmic
            initiallyHidden={['max', 'mean']}
            {...{ span, pauses, times }}
          />
          <TimeChart
            title="Calls per second"
            height={90}
            series={counts}
            format={formatCompact}
            bars
            {...{ span, pauses, times }}
          />
        </div>
        <HeatMap
          title="Latency heat map"
          height={284}
          span={span}
          pauses={pauses}
          rowHeight={BUCKET_OCTAVES}
          axis={() => log2Axis(formatUs)}
          describeRow={(row) => `${formatUs(2 ** row)} to ${formatUs(2 ** (row + BUCKET_OCTAVES))}`}
          {...heat}
        />
      </div>
    </>
  );
}
