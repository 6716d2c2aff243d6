/* SPDX-License-Identifier: Apache-2.0 */
import { Badge, StatusBadge } from '../../components/Badge';
import { Card } from '../../components/Card';
import { Empty } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { traceLink } from '../../search/selection';
import { CallBadges, CallDetail, CALLER_COLUMN, intervalColumns } from './calls';
import type { RemoteCall, Trace } from './model';
import { useLinkedTraces } from './useLinkedTraces';

function Target({ call }: { call: RemoteCall }) {
  return (
    <span class="row">
      <CallBadges {...call} />
      {call.aws && (
        <Badge tone="accent">
          AWS {call.aws.service} {call.aws.operation}
        </Badge>
      )}
      <span class="truncate">
        <span class="muted">{call.method}</span> {call.url}
      </span>
    </span>
  );
}

export function RemoteTab({ trace }: { trace: Trace }) {
  const callees = useLinkedTraces(trace)?.callees ?? [];
  const servedBy: Column<RemoteCall> = {
    title: 'Served by',
    width: 160,
    // A call that was redirected has several. The last gave the reply.
    cell: ({ span_id }) => {
      const callee = callees.filter(({ parent_id }) => parent_id === span_id).pop();
      return callee && <a href={traceLink(callee.id)}>Trace on {callee.host}</a>;
    },
  };
  const columns: Column<RemoteCall>[] = [
    { title: 'Status', width: 62, cell: ({ status }) => <StatusBadge status={status} /> },
    { title: 'Request', cell: (call) => <Target call={call} /> },
    ...(callees.length > 0 ? [servedBy] : []),
    CALLER_COLUMN,
    ...intervalColumns<RemoteCall>(trace.duration_ms, ({ error }) =>
      error ? '--bad' : '--remote',
    ),
  ];
  return (
    <Card flush>
      <Table
        label="Remote calls"
        columns={columns}
        rows={trace.remote}
        unfoldLone
        empty={<Empty title="No remote calls" />}
        detail={(call) => (
          <CallDetail call={call}>
            <pre>{call.url}</pre>
          </CallDetail>
        )}
      />
    </Card>
  );
}
