/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentChildren } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import type uPlot from 'uplot';
import { formatClock, plural } from '../lib/format';
import { cssColor } from '../lib/theme';
import { ChartHeader } from './Legend';
import { Plot, type Pointer, type TimeSpan } from './Plot';

/** The calls of the second that starts at `time`, in the row from `row` to `row + rowHeight`. */
export interface Cell {
  time: number;
  row: number;
  count: number;
}

interface Props {
  title: string;
  height: number;
  span: TimeSpan;
  pauses?: TimeSpan[];
  cells: Cell[];
  /** The lowest and highest value of the vertical axis. */
  extent: [number, number];
  rowHeight: number;
  axis: () => uPlot.Axis;
  axisKey?: string;
  describeRow: (row: number) => ComponentChildren;
}

function mostCalls(cells: Cell[]): number {
  return cells.reduce((most, { count }) => Math.max(most, count), 0);
}

function paintCells(plot: uPlot, { cells, rowHeight }: Props): void {
  const x = (time: number) => Math.round(plot.valToPos(time, 'x', true));
  const y = (row: number) => Math.round(plot.valToPos(row, 'y', true));
  // On a logarithmic scale, one slow call among thousands of fast ones still shows.
  const darkest = Math.log(mostCalls(cells)) || 1;
  plot.ctx.fillStyle = cssColor('--series-1');
  for (const { time, row, count } of cells) {
    const width = x(time + 1) - x(time);
    const height = y(row) - y(row + rowHeight);
    const gap = width > 6 ? 1 : 0;
    plot.ctx.globalAlpha = 0.22 + (0.78 * Math.log(count)) / darkest;
    plot.ctx.fillRect(x(time), y(row) - height, Math.max(width - gap, 1), Math.max(height - 1, 1));
  }
}

export function HeatMap(props: Props) {
  const { title, height, span, cells, rowHeight, axisKey, describeRow } = props;
  const latest = useRef(props);
  latest.current = props;
  const data = useMemo<uPlot.AlignedData>(
    () => [cells.map(({ time }) => time), cells.map(({ row }) => row)],
    [cells],
  );

  const drawing = () => ({
    series: [{ paths: () => null, points: { show: false } }],
    scale: { range: () => latest.current.extent },
    axis: props.axis(),
    paint: (plot: uPlot) => paintCells(plot, latest.current),
  });

  function tooltip({ plot, left, top }: Pointer) {
    const time = Math.floor(plot.posToVal(left, 'x'));
    const value = plot.posToVal(top, 'y');
    const cell = cells.find(
      (it) => it.time === time && it.row <= value && value < it.row + rowHeight,
    );
    return (
      cell && [
        <p class="muted">{formatClock(time)}</p>,
        <p class="break">{describeRow(cell.row)}</p>,
        <strong>{plural(cell.count, 'call')}</strong>,
      ]
    );
  }

  return (
    <figure>
      <ChartHeader title={title}>
        {cells.length > 0 && (
          <span class="legend">
            1 <span class="heat-ramp" /> {plural(mostCalls(cells), 'call')}
          </span>
        )}
      </ChartHeader>
      <Plot
        label={title}
        drawingKey={axisKey}
        pauses={props.pauses}
        {...{ height, span, data, drawing, tooltip }}
      />
    </figure>
  );
}
