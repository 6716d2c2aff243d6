/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { Loaded } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { useApi } from '../../lib/useApi';
import { CostCell, ResetRoot, SymbolName, useRoot } from './cells';
import { costOf, type Lens, type RawStat } from './model';

interface Trace {
  hash: string;
  symbol: string;
  trace: string[];
  stat: RawStat;
}

const LIMIT = 50;
const CALLERS_IN_A_ROW = 8;

function columns(lens: Lens, [costliest]: Trace[]): Column<Trace>[] {
  const fullBar = costliest && lens.share(costOf(costliest.stat));
  const callers = (trace: string[]) => trace.slice(-CALLERS_IN_A_ROW - 1, -1).reverse();
  return [
    { title: 'Function', width: 320, cell: ({ symbol }) => <SymbolName name={symbol} /> },
    {
      title: 'Called through',
      cell: ({ trace }) => <code class="muted">{callers(trace).join(' ← ')}</code>,
    },
    { title: 'Depth', width: 70, numeric: true, cell: ({ trace }) => trace.length },
    {
      title: 'Exclusive',
      width: 230,
      numeric: true,
      cell: ({ stat }) => <CostCell lens={lens} cost={costOf(stat)} fullBar={fullBar} />,
    },
  ];
}

function Path({ trace }: Trace) {
  return (
    <ol class="call-path">
      {trace.map((name) => (
        <li key={name} class="break">
          <SymbolName name={name} />
        </li>
      ))}
    </ol>
  );
}

export function TracesTab({ lens }: { lens: Lens }) {
  const root = useRoot();
  const params = { ...lens.params, rootSymbol: root, resource: lens.metric, limit: LIMIT, raw: 1 };
  const resource = useApi<Trace[]>('top-traces', params);
  return (
    <Card
      flush
      title={`Costliest stacks from ${root}`}
      subtitle="Estimates: a call graph records pairs of functions, not whole stacks"
      actions={<ResetRoot />}
    >
      <Loaded resource={resource}>
        {(traces) => (
          <Table
            label="Top traces"
            columns={columns(lens, traces)}
            rows={traces}
            rowKey={({ hash }) => hash}
            detail={(trace) => <Path {...trace} />}
            pageSize={20}
          />
        )}
      </Loaded>
    </Card>
  );
}
