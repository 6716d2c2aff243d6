/* SPDX-License-Identifier: Apache-2.0 */
import { useMemo } from 'preact/hooks';
import { TimeChart } from '../../charts/TimeChart';
import { Card } from '../../components/Card';
import { Stat, Stats } from '../../components/Stat';
import { allOf } from '../../lib/filter';
import { formatCompact, formatCount, formatMs, formatPercent } from '../../lib/format';
import { currentSelection, searchLink, zoomTo } from '../../search/selection';
import { atLeast, type Overview } from './model';

const PERCENTILES = [
  { key: 'p50_ms', label: 'p50', color: '--series-1' },
  { key: 'p95_ms', label: 'p95', color: '--series-2' },
  { key: 'p99_ms', label: 'p99', color: '--series-3' },
] as const;

function words() {
  return currentSelection().origin === 'job'
    ? { counted: 'Runs', timed: 'Duration' }
    : { counted: 'Requests', timed: 'Latency' };
}

export function Totals({ overview }: { overview: Overview }) {
  const { totals } = overview;
  const sign = overview.sampled ? '≈ ' : overview.incomplete ? '≥ ' : '';
  const link = (expression = '') => searchLink(allOf(totals.filter, expression));
  return (
    <Stats>
      <Stat label={words().counted} value={sign + formatCount(totals.count)} href={link()} />
      <Stat
        label="Failed"
        value={
          <span class={totals.errors ? 'text-bad' : ''}>{sign + formatCount(totals.errors)}</span>
        }
        detail={formatPercent(totals.errors / totals.count)}
        href={totals.errors ? searchLink(totals.errors_filter) : undefined}
      />
      {PERCENTILES.map(({ key, label }) => (
        <Stat
          key={key}
          label={`${words().timed} ${label}`}
          value={formatMs(totals[key])}
          href={link(atLeast(totals[key]))}
        />
      ))}
      <Stat
        label="Total time"
        value={sign + formatMs(totals.total_ms)}
        detail={`${formatPercent(totals.db_ms / totals.total_ms)} in the database`}
        href={link()}
      />
    </Stats>
  );
}

export function Trends({ overview }: { overview: Overview }) {
  const { range, series } = overview;
  const { throughput, latency, middles } = useMemo(() => {
    // The window may cover only a part of its first and last steps.
    const perMinute = (count: number, index: number) => {
      const start = series.time[index] ?? 0;
      const seconds =
        Math.min(start + series.step, range.before) - Math.max(start, range.after ?? 0);
      return (count * 60) / Math.max(seconds, 1);
    };
    return {
      throughput: [
        { label: 'All', color: '--series-1', values: series.count.map(perMinute) },
        { label: 'Failed', color: '--bad', values: series.errors.map(perMinute) },
      ],
      latency: PERCENTILES.map(({ key, label, color }) => ({ label, color, values: series[key] })),
      middles: series.time.map((time) => time + series.step / 2),
    };
  }, [series, range]);
  const end = (series.time.at(-1) ?? range.before) + series.step;
  const span = [series.time[0] ?? range.before, end] as const;
  const shared = { height: 130, span, onSelect: zoomTo };
  return (
    <div class="columns trends">
      <Card>
        <TimeChart
          title={`${words().counted} per minute`}
          times={series.time}
          series={throughput}
          format={formatCompact}
          bars
          {...shared}
        />
      </Card>
      <Card>
        <TimeChart
          title={words().timed}
          times={middles}
          series={latency}
          format={formatMs}
          logarithmic
          {...shared}
        />
      </Card>
    </div>
  );
}
