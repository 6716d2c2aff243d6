/* SPDX-License-Identifier: Apache-2.0 */
import { useMemo } from 'preact/hooks';
import { Card } from '../../components/Card';
import { FunctionActions } from '../../components/FunctionActions';
import { Meter } from '../../components/Stat';
import { linked, Table, type Column } from '../../components/Table';
import type { Profile } from '../../flamegraph/types';
import { formatMs } from '../../lib/format';
import { hrefWith } from '../../lib/router';
import type { Comparison } from './comparison';
import { rankDifferences, type Difference } from './ranking';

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

function differenceColumns(
  differences: Difference[],
  { selected, base = selected }: Comparison,
): Column<Difference>[] {
  const most = Math.abs(differences[0]?.changeMs ?? 0);
  const inGraph = (name: string) => linked(hrefWith({ search: name }), name && <code>{name}</code>);
  return [
    { title: 'Function', cell: ({ name }) => inGraph(name) },
    { title: 'Called by', cell: ({ caller }) => inGraph(caller) },
    { title: 'Baseline', width: 90, numeric: true, cell: (it) => formatMs(it.baseMs) },
    { title: 'Selected', width: 90, numeric: true, cell: (it) => formatMs(it.selectedMs) },
    {
      title: 'Change',
      width: 200,
      numeric: true,
      cell: ({ changeMs }) => <Change ms={changeMs} ofMs={most} />,
      sortBy: ({ changeMs }) => changeMs,
    },
    {
      title: 'Actions',
      untitled: true,
      width: 200,
      cell: ({ name, selectedMs }) => (
        <FunctionActions name={name} within={(selectedMs > 0 ? selected : base).traces} />
      ),
    },
  ];
}

export function Differences({ profile, comparison }: { profile: Profile; comparison: Comparison }) {
  const differences = useMemo(() => rankDifferences(profile), [profile]);
  return (
    <Card flush title="Largest differences" subtitle="In a function's own time, per request">
      <Table
        label="Differences"
        columns={differenceColumns(differences, comparison)}
        rows={differences}
        pageSize={5}
        empty={<p class="table-empty">Both sides are the same.</p>}
      />
    </Card>
  );
}
