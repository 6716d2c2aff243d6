/* SPDX-License-Identifier: Apache-2.0 */
import { formatCount, formatMs } from '../lib/format';
import { TimeShare } from './Findings';
import { linked, Table, type Column } from './Table';

/** A plugin, theme or package, with what it caused. */
export interface Component {
  name: string;
  kind: string;
  time_ms: number;
  queries: number;
  db_ms: number;
  remote_ms: number;
  errors: number;
}

export type ComponentFigure = 'time_ms' | 'queries' | 'db_ms' | 'remote_ms' | 'errors';

interface Props<Row> {
  components: Row[];
  /** Where to see what is behind one of a component's figures. */
  link: (component: Row, figure: ComponentFigure) => string;
  pageSize?: number;
}

export function ComponentsTable<Row extends Component>({ components, link, pageSize }: Props<Row>) {
  const total = components.reduce((sum, { time_ms }) => sum + time_ms, 0);
  const figure = (
    title: string,
    key: ComponentFigure,
    format: (value: number) => string,
  ): Column<Row> => ({
    title,
    width: key === 'errors' ? 66 : 76,
    numeric: true,
    cell: (row) => linked(link(row, key), row[key] > 0 && format(row[key])),
    sortBy: (row) => row[key],
  });
  const columns: Column<Row>[] = [
    {
      title: 'Component',
      cell: (row) => [
        linked(link(row, 'time_ms'), row.name),
        ' ',
        <span class="muted small">{row.kind}</span>,
      ],
      sortBy: ({ name }) => name,
    },
    figure('Queries', 'queries', formatCount),
    figure('Database', 'db_ms', formatMs),
    figure('Remote', 'remote_ms', formatMs),
    figure('Errors', 'errors', formatCount),
    {
      title: 'Time',
      width: 130,
      numeric: true,
      cell: (row) => (
        <TimeShare ms={row.time_ms} ofMs={total} color="--php" href={link(row, 'time_ms')} />
      ),
      sortBy: ({ time_ms }) => time_ms,
    },
  ];
  return (
    <Table
      label="Components"
      rows={components}
      rowKey={({ kind, name }) => `${kind} ${name}`}
      empty={<p class="table-empty">No PHP samples to charge to a component.</p>}
      {...{ columns, pageSize }}
    />
  );
}
