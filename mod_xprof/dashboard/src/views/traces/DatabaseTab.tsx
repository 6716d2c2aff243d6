/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { Segmented } from '../../components/Field';
import { Empty } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { formatCount, formatMs, plural } from '../../lib/format';
import { setParams, useRoute } from '../../lib/router';
import {
  BARS_COLUMN,
  CallBadges,
  CallDetail,
  CALLER_COLUMN,
  intervalColumns,
  TimeBars,
} from './calls';
import { Statement } from './Explain';
import type { Query, Trace } from './model';

/** One query, or with `count` the sum of many that came after the list was full. */
type Counted = Query & { count?: number };

/** Queries that differ only in their values. */
interface Group {
  slowest: Query;
  /** Those that are listed, and so have a place in time. */
  queries: Query[];
  count: number;
  totalMs: number;
}

const ARRANGEMENTS = [
  { value: '', label: 'In order' },
  { value: 'statement', label: 'Similar together' },
];

const meanMs = ({ duration_ms, count = 1 }: Counted) => duration_ms / count;

function groupSimilar(queries: Counted[]): Group[] {
  const groups = new Map<string, Group>();
  for (const query of queries) {
    const group = groups.get(query.fingerprint) ?? {
      slowest: query,
      queries: [],
      count: 0,
      totalMs: 0,
    };
    if (query.count === undefined) group.queries.push(query);
    group.count += query.count ?? 1;
    group.totalMs += query.duration_ms;
    if (meanMs(query) > meanMs(group.slowest)) group.slowest = query;
    groups.set(query.fingerprint, group);
  }
  return [...groups.values()];
}

function queryDetail(query: Query) {
  return (
    <CallDetail call={query}>
      <Statement key={query.sql} query={query} />
    </CallDetail>
  );
}

function QueryTable({ queries, totalMs }: { queries: Query[]; totalMs: number }) {
  const columns: Column<Query>[] = [
    {
      title: 'Statement',
      cell: (query) => (
        <span class="row">
          <CallBadges {...query} />
          <code class="truncate">{query.sql}</code>
        </span>
      ),
    },
    CALLER_COLUMN,
    ...intervalColumns<Query>(totalMs, ({ error }) => (error ? '--bad' : '--database')),
  ];
  return <Table label="Queries" columns={columns} rows={queries} detail={queryDetail} unfoldLone />;
}

function GroupTable({ queries, totalMs }: { queries: Query[]; totalMs: number }) {
  const columns: Column<Group>[] = [
    { title: 'Statement', cell: ({ slowest }) => <code>{slowest.fingerprint}</code> },
    { title: 'Caller', width: CALLER_COLUMN.width, cell: (it) => CALLER_COLUMN.cell(it.slowest) },
    {
      title: 'Count',
      width: 76,
      numeric: true,
      cell: (group) => formatCount(group.count),
      sortBy: (group) => group.count,
    },
    {
      title: 'Total',
      width: 84,
      numeric: true,
      cell: (group) => formatMs(group.totalMs),
      sortBy: (group) => group.totalMs,
    },
    {
      ...BARS_COLUMN,
      cell: (group) => <TimeBars intervals={group.queries} totalMs={totalMs} color="--database" />,
    },
  ];
  return (
    <Table
      label="Similar queries"
      columns={columns}
      rows={groupSimilar(queries)}
      rowKey={({ slowest }) => slowest.fingerprint}
      initialSort={{ title: 'Total', descending: true }}
      detail={({ slowest }) => queryDetail(slowest)}
    />
  );
}

export function DatabaseTab({ trace }: { trace: Trace }) {
  const { match = '', group = '' } = useRoute().params;
  if (trace.queries.length === 0) {
    return (
      <Card>
        <Empty title="No database queries" />
      </Card>
    );
  }

  const wanted = match.toLowerCase();
  const sums = trace.summed
    .filter(({ list }) => list === 'queries')
    .map(({ call, count }): Counted => ({ ...(call as Query), count }));
  const shown: Counted[] = group ? [...trace.queries, ...sums] : trace.queries;
  const countOf = (some: Counted[]) => some.reduce((sum, { count = 1 }) => sum + count, 0);
  const queries = shown.filter((query) =>
    [query.sql, query.fingerprint, query.function, query.component].some((text) =>
      text.toLowerCase().includes(wanted),
    ),
  );
  const spent = formatMs(queries.reduce((sum, { duration_ms }) => sum + duration_ms, 0));
  const all = plural(countOf(shown), 'query', 'queries');
  const Listing = group ? GroupTable : QueryTable;
  const actions = (
    <>
      <input
        class="input tab-search"
        type="search"
        aria-label="Find in queries"
        placeholder="Find a statement, caller or component"
        value={match}
        onInput={(event) => setParams({ match: event.currentTarget.value }, { replace: true })}
      />
      <Segmented
        label="Arrangement"
        value={group}
        options={ARRANGEMENTS}
        onChange={(value) => setParams({ group: value }, { replace: true })}
      />
    </>
  );
  return (
    <Card
      flush
      title={match ? `${countOf(queries)} of ${all}` : all}
      subtitle={spent}
      actions={actions}
    >
      <Listing key={match} queries={queries} totalMs={trace.duration_ms} />
    </Card>
  );
}
