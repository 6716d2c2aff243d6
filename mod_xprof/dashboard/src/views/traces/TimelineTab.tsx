/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { Table, type Column } from '../../components/Table';
import { CallBadges, CallDetail, CALLER_COLUMN, intervalColumns } from './calls';
import type { Span, Trace } from './model';

type Phase = Trace['phases'][number];

const PHASE_COLORS: Record<string, string | undefined> = { 'fpm-wait': '--wait', php: '--php' };

/** httpd's phases, and the application's spans, sleeps and lock waits. */
export function TimelineTab({ trace }: { trace: Trace }) {
  const phaseColumns: Column<Phase>[] = [
    { title: 'Phase', width: 140, cell: ({ name }) => name },
    ...intervalColumns<Phase>(
      trace.duration_ms,
      ({ name }) => PHASE_COLORS[name] ?? '--httpd',
      'wide',
    ),
  ];
  const spanColumns: Column<Span>[] = [
    { title: 'Kind', width: 110, cell: ({ kind }) => kind },
    { title: 'Name', cell: (span) => [<CallBadges {...span} />, ' ', span.name] },
    CALLER_COLUMN,
    ...intervalColumns<Span>(trace.duration_ms, (it) =>
      it.kind === 'custom' ? '--php' : '--wait',
    ),
  ];
  return (
    <>
      <Card flush title="httpd">
        <Table
          label="Phases"
          columns={phaseColumns}
          rows={trace.phases}
          initialSort={{ title: 'Start', descending: false }}
          empty={<p class="table-empty">httpd did not finish its record of this request.</p>}
        />
      </Card>
      {trace.spans.length > 0 && (
        <Card flush title="Spans, sleeps and locks">
          <Table
            label="Spans"
            columns={spanColumns}
            rows={trace.spans}
            detail={(span) => <CallDetail call={span} />}
          />
        </Card>
      )}
    </>
  );
}
