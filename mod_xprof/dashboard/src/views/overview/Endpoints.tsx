/* SPDX-License-Identifier: Apache-2.0 */
import { Legend } from '../../charts/Legend';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { LayerBar, layerMs, layersOf, type Layers } from '../../components/Layers';
import { linked, Table, useTableSort, type Column } from '../../components/Table';
import { allOf } from '../../lib/filter';
import { formatBytes, formatCount, formatMs, formatPercent } from '../../lib/format';
import { servesWholeServer } from '../../lib/health';
import { href } from '../../lib/router';
import { searchLink, viewLink } from '../../search/selection';
import { AccuracyBadges } from './Accuracy';
import { atLeast, type Overview } from './model';

type Endpoint = Overview['endpoints'][number];

const MEMORY = 'Peak memory';

/** The server lists only the first endpoints, so it must rank them by memory if the table does. */
export function useEndpointRanking(): 'memory' | undefined {
  const [sort] = useTableSort('Endpoints');
  return sort?.title === MEMORY && sort.descending ? 'memory' : undefined;
}

function Actions({ row }: { row: Endpoint }) {
  const { endpoint, example, filter } = row;
  // A request is chosen before it runs, when a route's name is not yet known and its URL is.
  const target = /^[A-Z]+ \//.test(endpoint) ? { endpoint } : { like: example };
  return (
    <span class="row-actions">
      <Button
        variant="ghost"
        small
        icon="flame"
        title="Merged flame graph"
        href={viewLink('flamegraph', { filter })}
      />
      {servesWholeServer() && (
        <Button
          variant="ghost"
          small
          icon="graph"
          title="Collect call graphs"
          href={href('callgraphs', target)}
        />
      )}
    </span>
  );
}

function endpointColumns(endpoints: Endpoint[]): Column<Endpoint>[] {
  const most = Math.max(...endpoints.map(({ total_ms }) => total_ms));
  const link = (row: Endpoint, expression = '') => searchLink(allOf(row.filter, expression));
  const figure = (
    title: string,
    width: number,
    sortBy: (row: Endpoint) => number,
    cell: Column<Endpoint>['cell'],
  ): Column<Endpoint> => ({ title, width, numeric: true, sortBy, cell });
  const percentile = (title: string, key: 'p50_ms' | 'p95_ms') =>
    figure(
      title,
      72,
      (row) => row[key] ?? 0,
      (row) => linked(link(row, atLeast(row[key])), formatMs(row[key])),
    );
  const share = (row: Endpoint, key: keyof Layers) => layerMs(row, key) / row.total_ms || 0;
  const layers = layersOf(...endpoints)
    .filter(({ key }) => key !== 'httpd_ms')
    .map(({ key, label, filter }) =>
      figure(
        label,
        76,
        (row) => share(row, key),
        (row) => linked(link(row, filter), share(row, key) > 0 && formatPercent(share(row, key))),
      ),
    );
  return [
    {
      title: 'Endpoint',
      cell: (row) => linked(link(row), row.endpoint),
      sortBy: ({ endpoint }) => endpoint,
    },
    figure(
      'Requests',
      80,
      ({ count }) => count,
      (row) => linked(link(row), formatCount(row.count)),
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
    percentile('p50', 'p50_ms'),
    percentile('p95', 'p95_ms'),
    figure(
      MEMORY,
      104,
      (row) => row.max_memory ?? 0,
      (row) =>
        linked(
          link(row, `php.memory >= ${Math.floor((row.max_memory ?? 0) * 0.9)}`),
          row.max_memory && formatBytes(row.max_memory),
        ),
    ),
    ...layers.map((column) => ({ ...column, minor: true })),
    figure(
      'Total time',
      230,
      ({ total_ms }) => total_ms,
      (row) => (
        <span class="row time-share">
          <LayerBar layers={row} fullMs={most} />
          {linked(link(row), formatMs(row.total_ms))}
        </span>
      ),
    ),
    {
      title: 'Actions',
      untitled: true,
      width: 72,
      cell: (row) => <Actions row={row} />,
    },
  ];
}

export function Endpoints({ endpoints }: { endpoints: Endpoint[] }) {
  return (
    <Card
      flush
      title="Endpoints"
      subtitle={useEndpointRanking() ? 'By peak memory' : 'By total time'}
      actions={
        <>
          <Legend items={layersOf(...endpoints)} />
          <AccuracyBadges />
        </>
      }
    >
      <Table
        label="Endpoints"
        columns={endpointColumns(endpoints)}
        rows={endpoints}
        rowKey={({ endpoint }) => endpoint}
        rowHref={({ filter }) => searchLink(filter)}
        pageSize={8}
      />
    </Card>
  );
}
