/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentChildren } from 'preact';
import { Badge } from '../../components/Badge';
import { Card } from '../../components/Card';
import { AtPlace } from '../../components/Code';
import { ComponentsTable, type ComponentFigure } from '../../components/ComponentsTable';
import { CopyReport } from '../../components/CopyReport';
import { findingColumns, TimeShare } from '../../components/Findings';
import { hookColumns, HOOKS_SUBTITLE } from '../../components/Hooks';
import { linked, Table, type Column } from '../../components/Table';
import { allOf, equals } from '../../lib/filter';
import { formatCount, formatMs, formatPercent } from '../../lib/format';
import { apiParams, currentSelection, searchLink, traceLink } from '../../search/selection';
import { ErrorTypeBadge } from '../traces/ErrorsTab';
import { evidenceLink, hookLink } from '../traces/links';
import { AccuracyBadges } from './Accuracy';
import type { Group, Overview } from './model';

interface Props {
  overview: Overview;
}

const ROWS_AT_FIRST = 8;

/** Columns whose figures are links to the traces behind them. */
function groupColumns<Row extends Group>(rows: Row[]) {
  const link = ({ filter }: Row) => searchLink(filter);
  const most = Math.max(...rows.map(({ time_ms }) => time_ms));
  const figure = (
    title: string,
    value: (row: Row) => number,
    format = formatCount,
  ): Column<Row> => ({
    title,
    width: 76,
    numeric: true,
    cell: (row) => linked(link(row), value(row) > 0 && format(value(row))),
    sortBy: value,
  });
  const time = (title: string, width: number, color: string): Column<Row> => ({
    title,
    width,
    numeric: true,
    cell: (row) => <TimeShare ms={row.time_ms} ofMs={most} color={color} href={link(row)} />,
    sortBy: ({ time_ms }) => time_ms,
  });
  return { figure, time };
}

interface RankingProps<Row> {
  title: string;
  subtitle?: string;
  rows: Row[];
  columns: Column<Row>[];
  /** The example trace that a row opens. */
  example: (row: Row) => string;
  empty?: ComponentChildren;
}

function Ranking<Row extends Group>(props: RankingProps<Row>) {
  const { title, subtitle, rows, columns, example, empty } = props;
  return (
    <Card flush title={title} subtitle={subtitle} actions={<AccuracyBadges />}>
      <Table
        label={title}
        rowKey={({ filter }) => filter}
        rowHref={example}
        pageSize={ROWS_AT_FIRST}
        empty={<p class="table-empty">{empty}</p>}
        {...{ rows, columns }}
      />
    </Card>
  );
}

export function Findings({ overview: { findings } }: Props) {
  type Row = Overview['findings'][number];
  const { figure, time } = groupColumns(findings);
  const example = (row: Row) => evidenceLink(row.example, row);
  return (
    <Ranking
      title="Findings"
      subtitle="What is wrong, by time lost"
      rows={findings}
      example={example}
      empty="Nothing stands out: no slow or repeated queries, slow remote calls, sleeps or hot functions."
      columns={[
        ...findingColumns(example),
        figure('Traces', ({ traces }) => traces),
        { ...figure('Per trace', (row) => row.time_ms / row.traces, formatMs), minor: true },
        time('Time lost', 160, '--wait'),
        {
          title: 'Report',
          untitled: true,
          width: 58,
          cell: ({ id }) => (
            <span class="row-actions">
              <CopyReport small of={`api/findings/${id}`} params={apiParams(currentSelection())} />
            </span>
          ),
        },
      ]}
    />
  );
}

export function Statements({ overview: { statements } }: Props) {
  type Row = Overview['statements'][number];
  const { figure, time } = groupColumns(statements);
  const example = (row: Row) => traceLink(row.example, { tab: 'database', match: row.fingerprint });
  const statement = (row: Row) => <code title={row.fingerprint}>{row.fingerprint}</code>;
  return (
    <Ranking
      title="Statements"
      subtitle="Queries that differ only in their values"
      rows={statements}
      example={example}
      empty="No database queries."
      columns={[
        { title: 'Statement', cell: (row) => linked(example(row), statement(row)) },
        {
          title: 'Caller',
          width: 220,
          cell: (row) => linked(example(row), row.function && <code>{row.function}</code>),
        },
        figure('Traces', ({ traces }) => traces),
        figure('Calls', ({ count }) => count),
        { ...figure('Mean', (row) => row.time_ms / row.count, formatMs), minor: true },
        time('Time', 160, '--database'),
      ]}
    />
  );
}

export function OtherCalls({ overview: { calls } }: Props) {
  type Row = Overview['calls'][number];
  const { figure, time } = groupColumns(calls);
  const example = (row: Row) => traceLink(row.example, { tab: 'calls' });
  const hitRate = ({ hits, misses }: Row) => hits / (hits + misses) || 0;
  return (
    <Ranking
      title="Other calls"
      rows={calls}
      example={example}
      columns={[
        { title: 'Kind', width: 90, cell: ({ kind }) => <Badge>{kind}</Badge> },
        { title: 'Call', cell: (row) => linked(example(row), <code>{row.name}</code>) },
        {
          title: 'Caller',
          width: 220,
          minor: true,
          cell: (row) => linked(example(row), row.function && <code>{row.function}</code>),
        },
        figure('Traces', ({ traces }) => traces),
        figure('Calls', ({ count }) => count),
        {
          ...figure('Hits', hitRate),
          cell: (row) => row.hits + row.misses > 0 && formatPercent(hitRate(row)),
        },
        time('Time', 160, '--cache'),
      ]}
    />
  );
}

export function Hooks({ overview: { hooks } }: Props) {
  type Row = Overview['hooks'][number];
  const { figure, time } = groupColumns(hooks);
  const example = (row: Row) => hookLink(row.example, row);
  return (
    <Ranking
      title="Hooks and templates"
      subtitle={HOOKS_SUBTITLE}
      rows={hooks}
      example={example}
      columns={[
        ...hookColumns(example),
        figure('Traces', ({ traces }) => traces),
        time('Time', 160, '--php'),
      ]}
    />
  );
}

/** The filter key that finds the traces behind each of a component's figures. */
const COMPONENT_KEYS: Record<ComponentFigure, string> = {
  time_ms: 'component',
  queries: 'db.component',
  db_ms: 'db.component',
  remote_ms: 'remote.component',
  errors: 'php.error.component',
};

export function Components({ overview: { components, totals } }: Props) {
  return (
    <Card
      flush
      title="Components"
      subtitle="Charged to the one that caused it"
      actions={<AccuracyBadges />}
    >
      <ComponentsTable
        components={components}
        link={({ name }, figure) =>
          searchLink(allOf(totals.filter, equals(COMPONENT_KEYS[figure], name)))
        }
        pageSize={ROWS_AT_FIRST}
      />
    </Card>
  );
}

export function RemoteHosts({ overview: { remote_hosts, totals } }: Props) {
  type Row = Overview['remote_hosts'][number];
  const { figure, time } = groupColumns(remote_hosts);
  const example = (row: Row) => traceLink(row.example, { tab: 'remote' });
  const failures = ({ host, errors }: Row) =>
    linked(
      searchLink(allOf(totals.filter, equals('remote.failed', host))),
      errors > 0 && <span class="text-bad">{formatCount(errors)}</span>,
    );
  return (
    <Ranking
      title="Remote hosts"
      rows={remote_hosts}
      example={example}
      empty="No remote calls."
      columns={[
        { title: 'Host', cell: (row) => linked(example(row), row.host) },
        figure('Calls', ({ count }) => count),
        { ...figure('Failed', ({ errors }) => errors), cell: failures },
        figure('Mean', (row) => row.time_ms / row.count, formatMs),
        time('Time', 130, '--remote'),
      ]}
    />
  );
}

export function Errors({ overview: { errors } }: Props) {
  type Row = Overview['errors'][number];
  const example = (row: Row) => traceLink(row.example, { tab: 'errors' });
  const describe = (row: Row) => (
    <AtPlace place={row}>
      <a class="quiet" href={example(row)} title={row.message}>
        {row.message}
      </a>
    </AtPlace>
  );
  return (
    <Ranking
      title="Errors"
      rows={errors}
      example={example}
      empty="No PHP errors."
      columns={[
        { title: 'Type', width: 146, cell: ({ type }) => <ErrorTypeBadge type={type} /> },
        { title: 'Error', roomy: true, cell: describe },
        groupColumns(errors).figure('Count', ({ count }) => count),
      ]}
    />
  );
}
