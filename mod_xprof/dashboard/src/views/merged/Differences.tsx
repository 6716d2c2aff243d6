/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { FunctionActions } from '../../components/FunctionActions';
import { Meter } from '../../components/Stat';
import { Loaded } from '../../components/States';
import { linked, Table, type Column } from '../../components/Table';
import { formatMs } from '../../lib/format';
import { hrefWith } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import type { Comparison } from './comparison';

interface Difference {
  name: string;
  caller: string;
  self_ms: number;
  base_self_ms: number;
  change_ms: number;
}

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

function differenceColumns(differences: Difference[]): Column<Difference>[] {
  const most = Math.max(...differences.map(({ change_ms }) => Math.abs(change_ms)));
  const inGraph = (name: string) => linked(hrefWith({ search: name }), name && <code>{name}</code>);
  return [
    { title: 'Function', cell: ({ name }) => inGraph(name) },
    { title: 'Called by', cell: ({ caller }) => inGraph(caller) },
    { title: 'Baseline', width: 90, numeric: true, cell: (it) => formatMs(it.base_self_ms) },
    { title: 'Selected', width: 90, numeric: true, cell: (it) => formatMs(it.self_ms) },
    {
      title: 'Change',
      width: 200,
      numeric: true,
      cell: ({ change_ms }) => <Change ms={change_ms} ofMs={most} />,
      sortBy: ({ change_ms }) => change_ms,
    },
    {
      title: 'Actions',
      untitled: true,
      width: 190,
      cell: ({ name }) => <FunctionActions name={name} />,
    },
  ];
}

export function Differences({ params }: Pick<Comparison, 'params'>) {
  type Reply = { differences: Difference[] };
  const resource = useApi<Reply>('api/flamegraph', { ...params, output: 'differences' });
  return (
    <Card flush title="Largest differences" subtitle="In a function's own time, per request">
      <Loaded resource={resource}>
        {({ differences }) => (
          <Table
            label="Differences"
            columns={differenceColumns(differences)}
            rows={differences}
            pageSize={5}
            empty={<p class="table-empty">Both sides are the same.</p>}
          />
        )}
      </Loaded>
    </Card>
  );
}
