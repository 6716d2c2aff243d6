/* SPDX-License-Identifier: Apache-2.0 */
import { Badge } from '../../components/Badge';
import { Card } from '../../components/Card';
import { Table, type Column } from '../../components/Table';
import { formatBytes, formatCount, formatMs, formatTime, NONE } from '../../lib/format';
import { href } from '../../lib/router';
import { eventLabel, type Result } from './api';

function link({ name }: Result): string {
  return href('profile', { result: name });
}

function Remark({ result, shown }: { result: Result; shown: boolean }) {
  return (
    <span class="row">
      {shown && <Badge tone="accent">Shown</Badge>}
      {result.dropped > 0 && <Badge tone="warn">{formatCount(result.dropped)} dropped</Badge>}
      {result.error && <span class="text-bad truncate">{result.error}</span>}
    </span>
  );
}

export function ResultList({ results, shown }: { results: Result[]; shown: string | undefined }) {
  const figure = (title: string, text: (result: Result) => string): Column<Result> => ({
    title,
    width: 100,
    numeric: true,
    cell: (result) => (result.error ? NONE : text(result)),
  });
  const columns: Column<Result>[] = [
    {
      title: 'Started',
      width: 150,
      cell: (result) => <a href={link(result)}>{formatTime(result.start)}</a>,
    },
    { title: 'Event', width: 170, cell: ({ event }) => eventLabel(event) },
    {
      title: 'Remarks',
      untitled: true,
      cell: (result) => <Remark result={result} shown={result.name === shown} />,
    },
    figure('Duration', ({ duration_ms }) => formatMs(duration_ms)),
    figure('Samples', ({ samples }) => formatCount(samples)),
    figure('Size', ({ bytes }) => formatBytes(bytes)),
  ];
  return (
    <Card title="Results" flush>
      <Table
        label="Results"
        columns={columns}
        rows={results}
        rowKey={({ name }) => name}
        rowHref={link}
        pageSize={10}
      />
    </Card>
  );
}
