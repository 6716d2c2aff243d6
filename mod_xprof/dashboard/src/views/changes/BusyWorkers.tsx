/* SPDX-License-Identifier: Apache-2.0 */
import { Badge } from '../../components/Badge';
import { Card } from '../../components/Card';
import { AtPlace } from '../../components/Code';
import { linked, Table, type Column } from '../../components/Table';
import { formatCount, formatMs, NONE } from '../../lib/format';
import { traceLink } from '../../search/selection';
import type { Doing, Workers } from './model';

const DOING: Column<Doing>[] = [
  {
    title: 'Doing',
    cell: ({ phase, activity, subject }) => (
      <span class="truncate" title={subject ?? undefined}>
        {activity ?? phase} {subject && <code>{subject}</code>}
      </span>
    ),
  },
  {
    title: 'Where',
    width: 260,
    cell: ({ cause }) =>
      cause ? (
        <AtPlace place={cause}>
          <code>{cause.function}</code>
        </AtPlace>
      ) : (
        NONE
      ),
  },
];

const WAITS: Column<Workers['waits'][number]>[] = [
  { title: 'Workers', width: 80, numeric: true, cell: ({ count }) => formatCount(count) },
  ...DOING,
];

const REQUESTS: Column<Workers['requests'][number]>[] = [
  {
    title: 'Request',
    cell: ({ id, endpoint, holds_lock }) => (
      <span class="row">
        <span class="truncate">{linked(traceLink(id), endpoint)}</span>
        {holds_lock && <Badge tone="bad">Holds the lock</Badge>}
      </span>
    ),
  },
  { title: 'Had run', width: 90, numeric: true, cell: ({ elapsed_ms }) => formatMs(elapsed_ms) },
  ...DOING,
];

export function BusyWorkers({ workers }: { workers: Workers }) {
  if (workers.waits.length === 0) return null;
  return (
    <>
      <Card flush title="What the workers were doing" subtitle="When the incident opened">
        <Table label="Waits" columns={WAITS} rows={workers.waits} />
      </Card>
      <Card flush title="The requests that held them" subtitle="The oldest first">
        <Table label="Requests" columns={REQUESTS} rows={workers.requests} pageSize={8} />
      </Card>
    </>
  );
}
