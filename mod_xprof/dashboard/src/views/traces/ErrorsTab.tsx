/* SPDX-License-Identifier: Apache-2.0 */
import { Badge } from '../../components/Badge';
import { Card } from '../../components/Card';
import { Location, StackTrace } from '../../components/Code';
import { Empty } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { formatCount, formatMs, NONE } from '../../lib/format';
import type { PhpError, Trace } from './model';

export function ErrorTypeBadge({ type }: { type: string }) {
  const tone = /ERROR|PARSE/.test(type) ? 'bad' : type.includes('WARNING') ? 'warn' : undefined;
  return <Badge tone={tone}>{type}</Badge>;
}

const COLUMNS: Column<PhpError>[] = [
  { title: 'Type', width: 160, cell: ({ type }) => <ErrorTypeBadge type={type} /> },
  {
    title: 'Message',
    cell: ({ message, handled }) => (
      <>
        {handled && <Badge>handled</Badge>} {message}
      </>
    ),
  },
  { title: 'Where', width: 200, cell: (error) => <Location {...error} /> },
  { title: 'Component', width: 140, minor: true, cell: ({ component }) => component || NONE },
  { title: 'Count', width: 64, numeric: true, cell: ({ count }) => formatCount(count) },
  {
    title: 'At',
    width: 82,
    minor: true,
    numeric: true,
    cell: ({ start_ms }) => formatMs(start_ms),
  },
];

function errorDetail(error: PhpError) {
  return (
    <div class="stack">
      <pre>{error.message}</pre>
      <p class="break">
        <Location {...error} parts={Infinity} />
      </p>
      <StackTrace stack={error.stack} frames={error.frames} culprit={error.function} />
    </div>
  );
}

export function ErrorsTab({ trace }: { trace: Trace }) {
  const silenced = trace.errors.filter((error) => error.silenced);
  return (
    <>
      <Card flush>
        <Table
          label="Errors"
          columns={COLUMNS}
          rows={trace.errors.filter((error) => !error.silenced)}
          detail={errorDetail}
          unfoldLone
          empty={<Empty title="No errors" />}
        />
      </Card>
      {silenced.length > 0 && (
        <Card flush title="Silenced" subtitle="Hidden from the log by @ or error_reporting">
          <Table label="Silenced errors" columns={COLUMNS} rows={silenced} detail={errorDetail} />
        </Card>
      )}
    </>
  );
}
