/* SPDX-License-Identifier: Apache-2.0 */
import { OutcomeBadge } from '../../components/Badge';
import { Card } from '../../components/Card';
import { FindingBadge } from '../../components/Findings';
import { linked, Table, type Column } from '../../components/Table';
import { classes } from '../../lib/classes';
import {
  formatAgo,
  formatBytes,
  formatCount,
  formatGrowth,
  formatMs,
  formatTime,
  NONE,
} from '../../lib/format';
import { linkWith, searchLink, traceLink } from '../../search/selection';
import { AccuracyBadges } from '../overview/Accuracy';
import type { Overview } from '../overview/model';
import type { Job, Run } from './model';

type Figures = Overview['endpoints'][number];
type Row = Figures & { latest?: Job };

/** A bar for each run, as high as it was long. The keyboard reaches the runs through their count. */
function RunBars({ runs }: { runs: Run[] }) {
  const longest = Math.max(...runs.map(({ duration_ms }) => duration_ms)) || 1;
  return (
    <span class="run-bars" aria-hidden="true">
      {runs.map(({ id, start, duration_ms, failed }) => (
        <a
          key={id}
          href={traceLink(id)}
          tabIndex={-1}
          title={`${formatTime(start)}: ${formatMs(duration_ms)}${failed ? ', failed' : ''}`}
        >
          <span
            class={classes(failed && 'failed')}
            style={{ height: `${(100 * duration_ms) / longest}%` }}
          />
        </a>
      ))}
    </span>
  );
}

function Name({ row: { endpoint, filter, latest } }: { row: Row }) {
  return (
    <span class="row request-cell">
      <a class="quiet truncate" href={linkWith({ filter })} title={endpoint}>
        {endpoint}
      </a>
      {latest?.finding_kinds.map((kind) => (
        <FindingBadge key={kind} kind={kind} />
      ))}
    </span>
  );
}

function LastRun({ job: { last } }: { job: Job }) {
  return (
    <a class="row quiet" href={traceLink(last.id)} title={formatTime(last.start)}>
      <OutcomeBadge trace={last} />
      {formatAgo(last.start)}
    </a>
  );
}

function figure(
  title: string,
  width: number,
  value: (row: Row) => number | null | undefined,
  cell: Column<Row>['cell'],
): Column<Row> {
  return { title, width, numeric: true, sortBy: (row) => value(row) ?? 0, cell };
}

function plain(
  title: string,
  width: number,
  value: (row: Row) => number | null | undefined,
  format: (value: number | null | undefined) => string,
): Column<Row> {
  return figure(title, width, value, (row) => format(value(row)));
}

const COLUMNS: Column<Row>[] = [
  { title: 'Job', roomy: true, cell: (row) => <Name row={row} />, sortBy: (row) => row.endpoint },
  {
    title: 'Last run',
    width: 160,
    cell: ({ latest }) => (latest ? <LastRun job={latest} /> : NONE),
    sortBy: ({ latest }) => latest?.last.start ?? 0,
  },
  {
    title: 'Latest runs',
    width: 140,
    minor: true,
    cell: ({ latest }) => latest && <RunBars runs={latest.runs} />,
  },
  figure(
    'Runs',
    72,
    ({ count }) => count,
    ({ count, filter }) => linked(searchLink(filter), formatCount(count)),
  ),
  figure(
    'Failed',
    62,
    ({ errors }) => errors,
    ({ errors, errors_filter }) =>
      linked(
        searchLink(errors_filter),
        errors > 0 && <span class="text-bad">{formatCount(errors)}</span>,
      ),
  ),
  plain('p50', 72, (row) => row.p50_ms, formatMs),
  { ...plain('p95', 72, (row) => row.p95_ms, formatMs), minor: true },
  plain('Memory', 82, (row) => row.latest?.memory, formatBytes),
  plain('Growth per run', 116, (row) => row.latest?.memory_growth, formatGrowth),
  { ...plain('Total time', 86, (row) => row.total_ms, formatMs), minor: true },
];

export function JobTable({ figures, jobs }: { figures: Figures[]; jobs: Job[] }) {
  const byName = new Map(jobs.map((job) => [job.endpoint, job]));
  return (
    <Card
      flush
      title="Jobs"
      subtitle="By total time. Memory and findings are of the latest runs."
      actions={<AccuracyBadges />}
    >
      <Table
        label="Jobs"
        columns={COLUMNS}
        rows={figures.map((row) => ({ ...row, latest: byName.get(row.endpoint) }))}
        rowKey={({ endpoint }) => endpoint}
        rowHref={({ filter }) => linkWith({ filter })}
        pageSize={15}
      />
    </Card>
  );
}
