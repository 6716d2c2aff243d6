/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { Loaded } from '../../components/States';
import { Table, type Column, type Sort } from '../../components/Table';
import type { Params } from '../../lib/params';
import { setParams, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { CostCell, MoreRows, SymbolName, symbolLink, MatchBox } from './cells';
import { METRICS, type FunctionCost, type Functions, type Lens, type Part } from './model';

const PAGE = 50;

function columns(lens: Lens): Column<FunctionCost>[] {
  const { metric } = lens;
  const cost = (title: string, part: Part): Column<FunctionCost> => ({
    title,
    width: 230,
    numeric: true,
    cell: (row) => <CostCell lens={lens} cost={row[part]} />,
    sortBy: (row) => row[part][metric] ?? 0,
  });
  return [
    { title: 'Function', cell: ({ name }) => <SymbolName name={name} />, sortBy: (it) => it.name },
    {
      title: 'Calls',
      width: 100,
      numeric: true,
      cell: ({ inclusive }) => lens.showCalls(inclusive),
      sortBy: ({ inclusive }) => inclusive.ct ?? 0,
    },
    cost('Exclusive', 'exclusive'),
    cost('Inclusive', 'inclusive'),
    {
      title: 'Inclusive per call',
      width: 140,
      minor: true,
      numeric: true,
      cell: ({ inclusive: { ct, [metric]: value = 0 } }) =>
        ct && METRICS[metric].format(value / ct),
    },
  ];
}

function sortParams({ title, descending }: Sort, { metric }: Lens): Params {
  if (title === 'Function') return { sort: 'name', reverse: descending };
  const part = title === 'Inclusive' ? 'inclusive' : 'exclusive';
  return { sort: title === 'Calls' ? 'ct' : metric, part, reverse: !descending };
}

export function FunctionsTab({ lens }: { lens: Lens }) {
  const { match, sort: title = 'Exclusive', order, rows } = useRoute().params;
  const sort = { title, descending: order !== 'up' };
  const limit = Number(rows) || PAGE;
  const params = { ...lens.params, ...sortParams(sort, lens), match, limit };
  const resource = useApi<Functions>('api/callgraphs/functions', params);
  const onSort = (next: Sort) => setParams({ sort: next.title, order: !next.descending && 'up' });
  return (
    <Card
      flush
      title={METRICS[lens.metric].label}
      subtitle="Exclusive is a function’s own part; inclusive adds all that it calls"
      actions={<MatchBox />}
    >
      <Loaded resource={resource}>
        {({ functions, matched }) => (
          <div>
            <Table
              label="Functions"
              columns={columns(lens)}
              rows={functions}
              rowKey={({ name }) => name}
              rowHref={({ name }) => symbolLink(name)}
              sort={sort}
              onSort={onSort}
              pageSize={Infinity}
              empty={<p class="table-empty">No function’s name contains “{match}”.</p>}
            />
            <MoreRows
              shown={functions.length}
              matched={matched}
              onMore={() => setParams({ rows: limit * 4 }, { replace: true })}
            />
          </div>
        )}
      </Loaded>
    </Card>
  );
}
