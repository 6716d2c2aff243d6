/* SPDX-License-Identifier: Apache-2.0 */
import { Badge } from '../../components/Badge';
import { Card } from '../../components/Card';
import { Table, type Column } from '../../components/Table';
import { CallBadges, CallDetail, CALLER_COLUMN, intervalColumns } from './calls';
import type { OtherCall, Trace } from './model';

function describe({ system, operation, subject }: OtherCall): string {
  return [system, operation, subject].filter(Boolean).join(' ');
}

const COLORS: Record<string, string | undefined> = { cache: '--cache', program: '--wait' };

function color({ kind, error }: OtherCall): string {
  return error ? '--bad' : (COLORS[kind] ?? '--remote');
}

function result({ kind, status, hits, misses }: OtherCall): string {
  if (hits + misses > 1) return `${hits} of ${hits + misses} hit`;
  if (hits + misses > 0) return hits ? 'hit' : 'miss';
  return status === 0 ? '' : kind === 'program' ? `exit ${status}` : String(status);
}

/** The calls that have no tab of their own, whatever their kind. */
export function CallsTab({ trace }: { trace: Trace }) {
  const columns: Column<OtherCall>[] = [
    {
      title: 'Kind',
      width: 90,
      cell: ({ kind }) => <Badge>{kind}</Badge>,
      sortBy: ({ kind }) => kind,
    },
    {
      title: 'Call',
      cell: (call) => (
        <span class="row">
          <CallBadges {...call} />
          <code class="truncate">{describe(call)}</code>
        </span>
      ),
    },
    { title: 'Result', width: 100, cell: result, sortBy: result },
    CALLER_COLUMN,
    ...intervalColumns(trace.duration_ms, color),
  ];
  return (
    <Card flush>
      <Table
        label="Other calls"
        columns={columns}
        rows={trace.calls}
        unfoldLone
        detail={(call) => (
          <CallDetail call={call}>
            <pre>{[describe(call), call.detail].filter(Boolean).join('\n')}</pre>
          </CallDetail>
        )}
      />
    </Card>
  );
}
