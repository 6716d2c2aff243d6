/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { canMonitor, FunctionActions } from '../../components/FunctionActions';
import { Loaded } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { formatCount, formatPercent } from '../../lib/format';
import { hrefWith, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { CostCell, SymbolName, symbolLink } from './cells';
import { costOf, METRICS, ROOT, type Cost, type Lens, type RawStat } from './model';

interface SymbolStat {
  inclusive: RawStat;
  exclusive: RawStat;
  callers: Record<string, RawStat>;
  callees: Record<string, RawStat>;
}

interface Neighbour {
  name: string;
  cost: Cost;
}

interface NeighboursProps {
  title: string;
  subtitle: string;
  none: string;
  lens: Lens;
  edges: Record<string, RawStat>;
  /** The symbol's inclusive cost, which shares are of. */
  whole: Cost;
}

function Neighbours({ title, subtitle, none, lens, edges, whole }: NeighboursProps) {
  const value = (cost: Cost) => cost[lens.metric] ?? 0;
  const share = (cost: Cost) => (value(whole) > 0 ? value(cost) / value(whole) : NaN);
  const columns: Column<Neighbour>[] = [
    { title: 'Function', cell: ({ name }) => <SymbolName name={name} />, sortBy: (it) => it.name },
    {
      title: 'Calls',
      width: 80,
      numeric: true,
      cell: ({ cost }) => lens.showCalls(cost),
      sortBy: ({ cost }) => cost.ct ?? 0,
    },
    {
      title: 'Inclusive',
      width: 210,
      numeric: true,
      cell: ({ cost }) => <CostCell lens={lens} cost={cost} share={share(cost)} />,
      sortBy: ({ cost }) => value(cost),
    },
  ];
  return (
    <Card flush title={title} subtitle={subtitle}>
      <Table
        label={title}
        columns={columns}
        rows={Object.entries(edges).map(([name, stat]) => ({ name, cost: costOf(stat) }))}
        rowKey={({ name }) => name}
        rowHref={({ name }) => symbolLink(name)}
        initialSort={{ title: 'Inclusive', descending: true }}
        pageSize={15}
        empty={<p class="table-empty">{none}</p>}
      />
    </Card>
  );
}

function Figures({ lens, stat }: { lens: Lens; stat: SymbolStat }) {
  const figure = (label: string, cost: Cost) => (
    <span>
      {label} <strong>{lens.show(cost)}</strong> {formatPercent(lens.share(cost))}
    </span>
  );
  const profiles = lens.total.as ?? 1;
  return (
    <p class="row wrap muted symbol-figures">
      {figure(`${METRICS[lens.metric].label}, inclusive`, costOf(stat.inclusive))}
      {figure('Exclusive', costOf(stat.exclusive))}
      <span>
        Calls <strong>{lens.showCalls(costOf(stat.inclusive))}</strong>
      </span>
      {profiles > 1 && (
        <span>
          In at least <strong>{formatCount(Number(stat.inclusive.as))}</strong> of{' '}
          {formatCount(profiles)} profiles
        </span>
      )}
    </p>
  );
}

export function SymbolTab({ lens }: { lens: Lens }) {
  const { symbol = ROOT } = useRoute().params;
  const resource = useApi<SymbolStat>('profile/symbol', { ...lens.params, symbol, raw: 1 });
  const withoutRecursion = symbol.replace(/@\d+$/, '');
  useEffect(() => scrollTo(0, 0), [symbol]);

  return (
    <>
      <Card>
        <div class="stack symbol-head">
          <div class="row wrap">
            <h2 class="grow break">
              <code>{symbol}</code>
            </h2>
            <Button small icon="graph" href={hrefWith({ tab: 'graph', root: symbol })}>
              Graph from here
            </Button>
            <Button small icon="flame" href={hrefWith({ tab: 'traces', root: symbol })}>
              Top traces from here
            </Button>
            {canMonitor(withoutRecursion) && <FunctionActions name={withoutRecursion} />}
          </div>
          {resource.data && <Figures lens={lens} stat={resource.data} />}
        </div>
      </Card>
      <Loaded resource={resource}>
        {({ callers, callees, inclusive }) => (
          <div class="columns neighbours">
            <Neighbours
              title="Callers"
              subtitle="What this function cost when each called it"
              none="Nothing calls it."
              lens={lens}
              edges={callers}
              whole={costOf(inclusive)}
            />
            <Neighbours
              title="Callees"
              subtitle="What each cost when this function called it"
              none="It calls nothing."
              lens={lens}
              edges={callees}
              whole={costOf(inclusive)}
            />
          </div>
        )}
      </Loaded>
    </>
  );
}
