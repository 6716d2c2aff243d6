/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { AtPlace, type Culprit } from '../../components/Code';
import { FunctionActions } from '../../components/FunctionActions';
import { Meter } from '../../components/Stat';
import { Loaded } from '../../components/States';
import { linked, Table, type Column } from '../../components/Table';
import { formatMs } from '../../lib/format';
import { hrefWith } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { comparisonParams, type Comparison } from './comparison';

/** The time charged to one function on each side, per request. */
export interface Difference extends Culprit {
  spent_in: string;
  before_ms: number;
  after_ms: number;
}

const ROWS_FETCHED = 100;

const changeMs = ({ before_ms, after_ms }: Difference) => after_ms - before_ms;

function Change({ ms, ofMs }: { ms: number; ofMs: number }) {
  const slower = ms > 0;
  return (
    <span class="row change">
      <Meter share={Math.abs(ms) / ofMs} color={slower ? '--bad' : '--database'} />
      <strong>
        {slower ? '+' : '−'}
        {formatMs(Math.abs(ms))}
      </strong>
    </span>
  );
}

interface TableProps {
  differences: Difference[];
  titles: [before: string, after: string];
  /** The traces that a function's actions look in. */
  comparison?: Comparison;
}

function differenceColumns({ differences, titles, comparison }: TableProps): Column<Difference>[] {
  const sideOf = ({ after_ms }: Difference) =>
    after_ms > 0 ? comparison?.selected : (comparison?.base ?? comparison?.selected);
  const most = Math.max(...differences.map((it) => Math.abs(changeMs(it))));
  const inGraph = (name: string) => linked(hrefWith({ search: name }), name && <code>{name}</code>);
  return [
    { title: 'Function', cell: (it) => <AtPlace place={it}>{inGraph(it.function)}</AtPlace> },
    {
      title: 'Spent in',
      width: 200,
      minor: true,
      cell: (it) => inGraph(it.spent_in === it.function ? '' : it.spent_in),
    },
    { title: titles[0], width: 84, numeric: true, cell: (it) => formatMs(it.before_ms) },
    { title: titles[1], width: 84, numeric: true, cell: (it) => formatMs(it.after_ms) },
    {
      title: 'Change',
      width: 170,
      numeric: true,
      cell: (it) => <Change ms={changeMs(it)} ofMs={most} />,
      sortBy: changeMs,
    },
    {
      title: 'Actions',
      untitled: true,
      width: 200,
      cell: (it) =>
        it.function && <FunctionActions name={it.function} within={sideOf(it)?.traces} />,
    },
  ];
}

export function DifferenceTable(props: TableProps) {
  return (
    <Table
      label="Differences"
      columns={differenceColumns(props)}
      rows={props.differences}
      pageSize={5}
      empty={<p class="table-empty">Both sides are the same.</p>}
    />
  );
}

export function Differences({ comparison }: { comparison: Comparison }) {
  const params = { ...comparisonParams(comparison), limit: ROWS_FETCHED };
  const resource = useApi<{ differences: Difference[] }>('api/differences', params);
  return (
    <Card flush title="Largest differences" subtitle="Per request, by the code that caused them">
      <Loaded resource={resource}>
        {({ differences }) => (
          <DifferenceTable titles={['Baseline', 'Selected']} {...{ differences, comparison }} />
        )}
      </Loaded>
    </Card>
  );
}
