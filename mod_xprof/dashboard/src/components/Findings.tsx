/* SPDX-License-Identifier: Apache-2.0 */
import './code.css';
import { formatMs, NONE } from '../lib/format';
import { Badge, type Tone } from './Badge';
import { Location, type Culprit } from './Code';
import { Meter } from './Stat';
import { linked, type Column } from './Table';

export interface Finding extends Culprit {
  id: string;
  kind: string;
  message: string;
  /** The statement, host or function that it is about. */
  subject: string;
  filter: string;
}

const LABELS: Record<string, string | undefined> = { 'n-plus-one': 'N+1 queries' };

/** "slow-query" as "Slow query". */
export function findingLabel(kind: string): string {
  const words = kind.replaceAll('-', ' ').replace(/\bfpm\b/, 'FPM');
  return LABELS[kind] ?? words.charAt(0).toUpperCase() + words.slice(1);
}

export function FindingBadge({ kind }: { kind: string }) {
  const tone: Tone = /memory|opcache|fpm/.test(kind) ? 'bad' : 'warn';
  return <Badge tone={tone}>{findingLabel(kind)}</Badge>;
}

/** What was found and where, with the message as a link. */
export function findingColumns<Row extends Finding>(link: (row: Row) => string): Column<Row>[] {
  return [
    { title: 'Kind', width: 136, minor: true, cell: ({ kind }) => <FindingBadge kind={kind} /> },
    {
      title: 'Finding',
      roomy: true,
      cell: (row) => (
        <span class="two-lines" title={row.message}>
          {linked(link(row), row.message)}
        </span>
      ),
    },
    {
      title: 'Where',
      width: 200,
      cell: (row) => (row.file ? <Location {...row} /> : NONE),
    },
    { title: 'Component', width: 130, cell: ({ component }) => component || NONE },
  ];
}

/** A duration with a bar beside it, for a table's cell. */
export function TimeShare(props: { ms: number; ofMs: number; color?: string; href?: string }) {
  return (
    <span class="row time-share">
      <Meter share={props.ms / props.ofMs} color={props.color} />
      {props.href ? (
        <a class="quiet" href={props.href}>
          {formatMs(props.ms)}
        </a>
      ) : (
        <span>{formatMs(props.ms)}</span>
      )}
    </span>
  );
}
