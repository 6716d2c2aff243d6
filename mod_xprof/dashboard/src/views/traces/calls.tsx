/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentChildren } from 'preact';
import { Badge } from '../../components/Badge';
import { Location, StackTrace } from '../../components/Code';
import { Notice } from '../../components/States';
import type { Column } from '../../components/Table';
import { formatMs } from '../../lib/format';
import type { Call, Interval } from './model';

/** Bars placed and sized against the whole request. The colour is a token such as "--remote". */
export function TimeBars(props: { intervals: Interval[]; totalMs: number; color: string }) {
  const percent = (ms: number) => `${Math.min((100 * ms) / (props.totalMs || 1), 100)}%`;
  return (
    <span class="time-bars" aria-hidden="true">
      {props.intervals.map(({ start_ms, duration_ms }, index) => (
        <span
          key={index}
          style={{
            left: percent(start_ms),
            width: percent(duration_ms),
            background: `var(${props.color})`,
          }}
        />
      ))}
    </span>
  );
}

export const BARS_COLUMN = { title: 'Place in the request', width: 280, minor: true };

export function intervalColumns<Row extends Interval>(
  totalMs: number,
  color: (row: Row) => string,
  bars?: 'wide',
): Column<Row>[] {
  return [
    {
      title: 'Start',
      width: 76,
      numeric: true,
      cell: ({ start_ms }) => <span class="muted">{formatMs(start_ms)}</span>,
      sortBy: ({ start_ms }) => start_ms,
    },
    {
      title: 'Duration',
      width: 84,
      numeric: true,
      cell: ({ duration_ms }) => formatMs(duration_ms),
      sortBy: ({ duration_ms }) => duration_ms,
    },
    {
      ...BARS_COLUMN,
      ...(bars && { width: undefined, minor: false }),
      cell: (row) => <TimeBars intervals={[row]} totalMs={totalMs} color={color(row)} />,
    },
  ];
}

export const CALLER_COLUMN = {
  title: 'Caller',
  width: 220,
  cell: (call: Call) => <code title={`${call.file}:${call.line}`}>{call.function}</code>,
  sortBy: (call: Call) => call.function,
};

export function CallBadges({ unfinished, error }: { unfinished: boolean; error?: string | null }) {
  if (unfinished) return <Badge tone="bad">Unfinished</Badge>;
  return error ? <Badge tone="bad">Failed</Badge> : null;
}

interface DetailProps {
  call: Call & { error?: string | null };
  children?: ComponentChildren;
}

/** What a row unfolds to: its whole text, the line that caused it, and the stack. */
export function CallDetail({ call, children }: DetailProps) {
  return (
    <div class="stack">
      {children}
      {call.error && <Notice tone="bad">{call.error}</Notice>}
      {call.file && (
        <p class="break">
          {call.component && <Badge>{call.component}</Badge>}{' '}
          <Location file={call.file} line={call.line} parts={Infinity} />
        </p>
      )}
      <StackTrace stack={call.stack} frames={call.frames} culprit={call.function} />
    </div>
  );
}
