/* SPDX-License-Identifier: Apache-2.0 */
import './table.css';
import { Fragment, type ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { classes } from '../lib/classes';
import { formatCount, NONE } from '../lib/format';
import { navigate, setParams, useEntryState, useRoute } from '../lib/router';
import { useWidth } from '../lib/useWidth';
import { Button } from './Button';
import { Icon } from './Icon';

export interface Column<Row> {
  /** Unique in its table. */
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Pixels. Columns without one share what is left, and cut their text short. */
  width?: number;
  /** For a column without a width whose text needs more room than most. */
  roomy?: boolean;
  /** Right-aligned, and sorted from the largest down. */
  numeric?: boolean;
  /** Makes the column sortable. */
  sortBy?: (row: Row) => number | string;
  /** Left out when the table is short of room, the last such column first. */
  minor?: boolean;
  /** Leaves the title to screen readers. */
  untitled?: boolean;
}

export interface Sort {
  title: string;
  descending: boolean;
}

interface Props<Row> {
  /** For screen readers. */
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  rowKey?: (row: Row) => string | number;
  initialSort?: Sort;
  /** Together, for rows that the server sorts: the order they come in, and a wish for another. */
  sort?: Sort;
  onSort?: (sort: Sort) => void;
  /** Where a click on the row leads. Repeat it as a link in a cell, for the keyboard. */
  rowHref?: (row: Row) => string;
  /** What a row unfolds to show. */
  detail?: (row: Row) => ComponentChildren;
  onUnfold?: (row: Row, open: boolean) => void;
  /** Unfolds the row of a table that has only one. */
  unfoldLone?: boolean;
  /** Rows shown at first; a button shows more. */
  pageSize?: number;
  empty?: ComponentChildren;
}

/** A cell's content as a link; a dash if there is none. */
export function linked(href: string, content: ComponentChildren) {
  if (!content) return <span class="muted none">{NONE}</span>;
  return (
    <a class="quiet" href={href}>
      {content}
    </a>
  );
}

/** The order that the user chose for a table. The URL has it as `sort_endpoints=-Requests`. */
export function useTableSort(label: string): [Sort | undefined, (sort?: Sort) => void] {
  const name = `sort_${label.toLowerCase().replaceAll(' ', '_')}`;
  const text = useRoute().params[name];
  return [
    text ? { title: text.replace(/^-/, ''), descending: text.startsWith('-') } : undefined,
    (sort) =>
      setParams({ [name]: sort && (sort.descending ? '-' : '') + sort.title }, { replace: true }),
  ];
}

function sorted<Row>(rows: readonly Row[], columns: Column<Row>[], sort: Sort | undefined) {
  const sortBy = columns.find((column) => column.title === sort?.title)?.sortBy;
  if (!sort || !sortBy) return rows;
  const direction = sort.descending ? -1 : 1;
  return rows
    .map((row) => ({ row, value: sortBy(row) }))
    .sort((a, b) => direction * (a.value < b.value ? -1 : a.value > b.value ? 1 : 0))
    .map(({ row }) => row);
}

function Heading<Row>(props: { column: Column<Row>; sort?: Sort; onSort: (sort: Sort) => void }) {
  const { title, width, numeric = false, sortBy, untitled } = props.column;
  const descending = props.sort?.title === title ? props.sort.descending : undefined;
  const active = descending !== undefined;
  return (
    <th
      scope="col"
      class={classes(numeric && 'numeric')}
      style={{ width: width && `${width}px` }}
      aria-sort={active ? (descending ? 'descending' : 'ascending') : undefined}
    >
      {sortBy ? (
        <button
          type="button"
          onClick={() => props.onSort({ title, descending: active ? !descending : numeric })}
        >
          {title}
          {active && <Icon name={descending ? 'chevronDown' : 'chevronUp'} size={11} />}
        </button>
      ) : (
        <span class={classes(untitled && 'visually-hidden')}>{title}</span>
      )}
    </th>
  );
}

const MIDDLE_BUTTON = 1;

/** False for a click on a control, and for one that ends a selection of text. */
function isRowClick(event: MouseEvent): boolean {
  return !(event.target as Element).closest('a, button, input') && !getSelection()?.toString();
}

function BodyRow<Row>({
  row,
  rows,
  columns,
  rowHref,
  detail,
  onUnfold,
  unfoldLone,
}: Props<Row> & { row: Row }) {
  const [open, setOpen] = useState(Boolean(unfoldLone) && rows.length === 1);

  function toggle() {
    setOpen(!open);
    onUnfold?.(row, !open);
  }

  function onClick(event: MouseEvent) {
    if (!isRowClick(event)) return;
    const inNewTab = event.ctrlKey || event.metaKey || event.button === MIDDLE_BUTTON;
    if (detail && event.button === 0) toggle();
    else if (rowHref && inNewTab) window.open(rowHref(row));
    else if (rowHref && event.button === 0) navigate(rowHref(row));
  }

  return (
    <Fragment>
      <tr
        class={classes((detail ?? rowHref) && 'clickable', open && 'open')}
        onClick={onClick}
        onAuxClick={onClick}
      >
        {detail && (
          <td class="toggle">
            <button type="button" aria-label="Details" aria-expanded={open} onClick={toggle}>
              <Icon name={open ? 'chevronDown' : 'chevronRight'} size={12} />
            </button>
          </td>
        )}
        {columns.map((column) => (
          <td
            key={column.title}
            class={classes(column.numeric && 'numeric', !column.width && 'wide')}
            data-title={column.width && !column.untitled ? column.title : undefined}
          >
            {column.cell(row)}
          </td>
        ))}
      </tr>
      {open && (
        <tr class="detail">
          <td colSpan={columns.length + 1}>{detail?.(row)}</td>
        </tr>
      )}
    </Fragment>
  );
}

const SHARED_COLUMN_WIDTH = { least: 140, comfortable: 300 };

function totalWidth<Row>(columns: Column<Row>[], sharedWidth: number): number {
  return columns.reduce(
    (sum, { width, roomy }) => sum + (width ?? sharedWidth * (roomy ? 1.5 : 1)),
    0,
  );
}

/** The browser shares the spare room equally, so a roomy column is given its larger share here. */
function withRoom<Row>(column: Column<Row>, columns: Column<Row>[], room: number): Column<Row> {
  const fixed = totalWidth(columns, 0);
  const share = (room - fixed) / (totalWidth(columns, 1) - fixed);
  const hasRival = columns.some(({ width, roomy }) => !width && !roomy);
  return column.roomy && hasRival ? { ...column, width: totalWidth([column], share) } : column;
}

function fitting<Row>(columns: Column<Row>[], room: number): Column<Row>[] {
  const last = columns.findLast(({ minor }) => minor);
  if (!last || totalWidth(columns, SHARED_COLUMN_WIDTH.comfortable) <= room) return columns;
  return fitting(
    columns.filter((column) => column !== last),
    room,
  );
}

/** Where even the main columns do not fit, each row wraps onto several lines. */
export function Table<Row>(props: Props<Row>) {
  return props.rows.length === 0 && props.empty ? <>{props.empty}</> : <FilledTable {...props} />;
}

function FilledTable<Row>(props: Props<Row>) {
  const frame = useRef<HTMLDivElement>(null);
  const room = useWidth(frame) || innerWidth;
  const columns = fitting(props.columns, room);
  const wrapped = totalWidth(columns, SHARED_COLUMN_WIDTH.least) > room;
  const { label, rows, rowKey, detail, pageSize = 100 } = props;
  const [ownSort = props.initialSort, setOwnSort] = useTableSort(label);
  const { sort = ownSort, onSort = setOwnSort } = props;
  const [limit, setLimit] = useEntryState(`rows of ${label}`, pageSize);

  const numbers = new Map(rows.map((row, index) => [row, index]));
  // The button that shows more takes the room of a row.
  const hidden = rows.length > limit + 1 ? rows.length - limit : 0;
  const step = Math.min(hidden, Math.max(limit, 50));
  return (
    <div class="table-frame" ref={frame}>
      <table class={classes('table', wrapped && 'wrapped')} aria-label={label}>
        <thead>
          <tr>
            {detail && <td class="toggle" />}
            {columns.map((column) => (
              <Heading
                key={column.title}
                column={withRoom(column, columns, room)}
                sort={sort}
                onSort={onSort}
              />
            ))}
          </tr>
        </thead>
        <tbody>
          {sorted(rows, props.columns, ownSort)
            .slice(0, rows.length - hidden)
            .map((row) => (
              <BodyRow
                key={rowKey?.(row) ?? numbers.get(row)}
                {...props}
                columns={columns}
                row={row}
              />
            ))}
        </tbody>
      </table>
      {hidden > 0 && (
        <div class="table-more">
          <Button variant="ghost" small onClick={() => setLimit(limit + step)}>
            Show {formatCount(step)} more{step < hidden && ` of ${formatCount(hidden)}`}
          </Button>
        </div>
      )}
    </div>
  );
}
