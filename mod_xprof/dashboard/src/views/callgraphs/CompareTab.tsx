/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Card } from '../../components/Card';
import { Badge } from '../../components/Badge';
import { Segmented } from '../../components/Field';
import { Meter, Stat, Stats } from '../../components/Stat';
import { Loaded } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { formatCount, formatPercent, NONE, plural } from '../../lib/format';
import { setParams, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { MoreRows, SymbolName, MatchBox } from './cells';
import { METRICS, type Lens, type Part } from './model';
import { groupOf, readSelection } from './selection';
import { SelectionBar } from './SelectionBar';

/** All are means per profile. */
type Means = Record<Part | 'calls', number>;

interface Difference {
  name: string;
  change: number;
  base: Means | null;
  current: Means | null;
}

interface Totals {
  profiles: number;
  total: number;
  calls: number;
}

interface Comparison {
  base: Totals;
  current: Totals;
  matched: number;
  functions: Difference[];
}

type Format = (value: number) => string;

const PAGE = 50;
const PARTS = [
  { value: 'exclusive', label: 'Exclusive' },
  { value: 'inclusive', label: 'Inclusive' },
] as const;

function signed(change: number, format: Format): string {
  return change === 0 ? '0' : (change > 0 ? '+' : '−') + format(Math.abs(change));
}

function Name({ name, base, current }: Difference) {
  return (
    <span class="row">
      <span class="truncate">{current ? <SymbolName name={name} /> : <code>{name}</code>}</span>
      {!base && <Badge tone="warn">new</Badge>}
      {!current && <Badge>gone</Badge>}
    </span>
  );
}

function columns(rows: Difference[], part: Part, format: Format): Column<Difference>[] {
  const most = Math.abs(rows[0]?.change ?? 0);
  const side = (title: string, which: 'base' | 'current'): Column<Difference> => ({
    title,
    width: 100,
    numeric: true,
    cell: ({ [which]: means }) => (means ? format(means[part]) : NONE),
  });
  const calls = ({ base, current }: Difference) => {
    const [before, after] = [formatCount(base?.calls ?? 0), formatCount(current?.calls ?? 0)];
    return before === after ? <span class="muted">{after}</span> : `${before} → ${after}`;
  };
  return [
    { title: 'Function', cell: (row) => <Name {...row} /> },
    { title: 'Calls', width: 160, numeric: true, cell: calls },
    side('Baseline', 'base'),
    side('Selected', 'current'),
    {
      title: 'Change',
      width: 220,
      numeric: true,
      cell: ({ change }) => (
        <span class="row cost">
          <Meter share={Math.abs(change) / most} color={change > 0 ? '--bad' : '--database'} />
          <strong class="cost-value">{signed(change, format)}</strong>
        </span>
      ),
    },
  ];
}

function Summary({ base, current, format }: Comparison & { format: Format }) {
  const change = current.total - base.total;
  const side = (label: string, { total, profiles }: Totals) => (
    <Stat label={label} value={format(total)} detail={`over ${plural(profiles, 'profile')}`} />
  );
  return (
    <Stats>
      {side('Baseline', base)}
      {side('Selected', current)}
      <Stat
        label="Change"
        value={signed(change, format)}
        detail={base.total > 0 && signed(change / base.total, formatPercent)}
      />
      <Stat label="Change in calls" value={signed(current.calls - base.calls, formatCount)} />
    </Stats>
  );
}

export function CompareTab({ lens }: { lens: Lens }) {
  const { params } = useRoute();
  const base = readSelection(params, 'base_');
  const part = params.part === 'inclusive' ? 'inclusive' : 'exclusive';
  const [limit, setLimit] = useState(PAGE);
  const { metric } = lens;
  const { format } = METRICS[metric];
  const query = { ...lens.params, base: groupOf(base), metric, part, match: params.match, limit };
  const resource = useApi<Comparison>('api/callgraphs/compare', query);
  const actions = (
    <>
      <Segmented
        label="Part"
        value={part}
        options={PARTS}
        onChange={(it) => setParams({ part: it })}
      />
      <MatchBox />
    </>
  );
  return (
    <>
      <SelectionBar selection={base} side="base_" />
      <Loaded resource={resource}>
        {(comparison) => (
          <>
            <Summary {...comparison} format={format} />
            <Card flush title="Largest differences" subtitle="Means per profile" actions={actions}>
              <Table
                label="Differences"
                columns={columns(comparison.functions, part, format)}
                rows={comparison.functions}
                rowKey={({ name }) => name}
                pageSize={Infinity}
                empty={<p class="table-empty">No function’s name contains “{params.match}”.</p>}
              />
              <MoreRows
                shown={comparison.functions.length}
                matched={comparison.matched}
                onMore={() => setLimit(limit * 4)}
              />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}
