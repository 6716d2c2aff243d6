/* SPDX-License-Identifier: Apache-2.0 */
import { useMemo } from 'preact/hooks';
import type uPlot from 'uplot';
import { valueAxis } from '../../charts/axes';
import { HeatMap } from '../../charts/HeatMap';
import { Meter } from '../../components/Stat';
import { Empty, ErrorNotice } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { formatCount, formatPercent } from '../../lib/format';
import type { ChartProps, GridSample } from './model';
import { recent, useSamples } from './useSamples';

interface Value {
  label: string;
  calls: number;
}

const ROW_PIXELS = 24;
const LABEL_CHARACTERS = 26;

/** In the order first seen, with the catch-all last. */
function countValues(samples: GridSample[]): Value[] {
  const calls = new Map<string, number>();
  for (const [label, count] of samples.flatMap((sample) => Object.entries(sample))) {
    if (label === 'time' || typeof count !== 'number') continue;
    calls.set(label, (calls.get(label) ?? 0) + count);
  }
  return [...calls]
    .map(([label, calls]) => ({ label, calls }))
    .filter(({ label, calls }) => label !== 'other' || calls > 0)
    .sort((a, b) => Number(a.label === 'other') - Number(b.label === 'other'));
}

/** Row 0 is at the bottom. */
function labelAxis(rows: string[]): uPlot.Axis {
  const shorten = (label: string) =>
    label.length > LABEL_CHARACTERS ? `${label.slice(0, LABEL_CHARACTERS - 1)}…` : label;
  const labels = rows.map(shorten);
  return {
    ...valueAxis((middle) => labels[Math.floor(middle)] ?? ''),
    splits: rows.map((_, row) => row + 0.5),
    size: 20 + 6.5 * Math.max(...labels.map(({ length }) => length)),
    grid: { show: false },
  };
}

function valueColumns(total: number): Column<Value>[] {
  return [
    { title: 'Value', cell: ({ label }) => <code title={label}>{label}</code> },
    {
      title: 'Calls',
      width: 80,
      numeric: true,
      cell: ({ calls }) => formatCount(calls),
      sortBy: ({ calls }) => calls,
    },
    { title: 'Share', width: 64, numeric: true, cell: (it) => formatPercent(it.calls / total) },
    { title: 'Bar', width: 80, untitled: true, cell: (it) => <Meter share={it.calls / total} /> },
  ];
}

/** The distribution of an argument's values over time. */
export function ValueGrid({ monitor, seconds, polling }: ChartProps) {
  const { samples, error } = useSamples<GridSample>(monitor, polling);
  const { span, pauses, values, rows, cells } = useMemo(() => {
    const { span, shown, pauses } = recent(samples, seconds);
    const values = countValues(shown);
    const rows = values.map(({ label }) => label).reverse();
    const cells = shown
      .flatMap((it) =>
        rows.map((label, row) => ({ time: it.time - 1, row, count: Number(it[label] ?? 0) })),
      )
      .filter(({ count }) => count > 0);
    return { span, pauses, values, rows, cells };
  }, [samples, seconds]);

  if (error) return <ErrorNotice error={error} />;
  if (values.length === 0) return <Empty title="No calls yet">Each value gets a row.</Empty>;
  return (
    <div class="value-grid">
      <HeatMap
        title="Calls per second, by value"
        height={Math.max(rows.length * ROW_PIXELS, 60) + 30}
        extent={[0, rows.length]}
        rowHeight={1}
        axis={() => labelAxis(rows)}
        axisKey={rows.join('\n')}
        describeRow={(row) => <code>{rows[row]}</code>}
        {...{ span, pauses, cells }}
      />
      <Table
        label="Values"
        columns={valueColumns(values.reduce((total, { calls }) => total + calls, 0))}
        rows={values}
        rowKey={({ label }) => label}
      />
    </div>
  );
}
