/* SPDX-License-Identifier: Apache-2.0 */
import { useMemo } from 'preact/hooks';
import { TimeChart } from '../../charts/TimeChart';
import { Card } from '../../components/Card';
import { Table, type Column } from '../../components/Table';
import { formatAgo, formatBytes, formatGrowth, formatMs } from '../../lib/format';
import type { Worker } from './model';

function changeOf({ heap }: Worker) {
  const [from, before] = heap[0] ?? [0, 0];
  const [to, bytes] = heap.at(-1) ?? [0, 0];
  return { from, to, bytes, growth: bytes - before };
}

function HeapChart({ worker }: { worker: Worker }) {
  const { heap } = worker;
  const { from, to } = changeOf(worker);
  const points = useMemo(
    () => ({
      times: heap.map(([time]) => time),
      series: [{ label: 'In use', color: '--series-1', values: heap.map(([, bytes]) => bytes) }],
    }),
    [heap],
  );
  return (
    <TimeChart
      title="Memory after each job"
      height={130}
      span={[from, Math.max(to, from + 1)]}
      format={formatBytes}
      {...points}
    />
  );
}

const COLUMNS: Column<Worker>[] = [
  { title: 'Worker', cell: ({ host, pid }) => `${host}, process ${pid}` },
  { title: 'Last job', cell: ({ last_job }) => last_job },
  {
    title: 'Last seen',
    width: 100,
    cell: (worker) => formatAgo(changeOf(worker).to),
    sortBy: (worker) => changeOf(worker).to,
  },
  {
    title: 'Memory',
    width: 82,
    numeric: true,
    cell: (worker) => formatBytes(changeOf(worker).bytes),
    sortBy: (worker) => changeOf(worker).bytes,
  },
  {
    title: 'Growth',
    width: 180,
    numeric: true,
    cell: (worker) => {
      const { from, to, growth } = changeOf(worker);
      return `${formatGrowth(growth)} in ${formatMs((to - from) * 1000)}`;
    },
    sortBy: (worker) => changeOf(worker).growth,
  },
];

export function Workers({ workers }: { workers: Worker[] }) {
  return (
    <Card flush title="Workers" subtitle="The memory that each keeps from job to job">
      <Table
        label="Workers"
        columns={COLUMNS}
        rows={workers}
        rowKey={({ host, pid }) => `${host} ${pid}`}
        detail={(worker) => <HeapChart worker={worker} />}
        unfoldLone
        pageSize={8}
      />
    </Card>
  );
}
