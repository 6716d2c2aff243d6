/* SPDX-License-Identifier: Apache-2.0 */
import { useMemo, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { log2Axis, log2Scale } from '../../charts/axes';
import { DeployMarks } from '../../charts/DeployMarks';
import { ChartHeader, Legend } from '../../charts/Legend';
import { Plot, type Pointer, type TimeSpan } from '../../charts/Plot';
import { Badge, StatusBadge } from '../../components/Badge';
import { formatMs, formatTime } from '../../lib/format';
import { navigate } from '../../lib/router';
import { cssColor } from '../../lib/theme';
import { traceLink, useSelection, zoomTo } from '../../search/selection';
import type { Point, Scatter } from './model';

/** In drawing order, so that failures are on top. */
const OUTCOMES = [
  {
    label: '2xx, 3xx',
    color: '--series-1',
    has: ([, , status]: Point) => status > 0 && status < 400,
  },
  { label: 'Job', color: '--series-2', has: ([, , , , failed]: Point) => failed === false },
  { label: '4xx', color: '--wait', has: ([, , status]: Point) => status >= 400 && status < 500 },
  {
    label: '5xx',
    color: '--bad',
    has: ([, , status, , failed]: Point) => status >= 500 || (status <= 0 && failed === undefined),
  },
  { label: 'Failed job', color: '--series-4', has: ([, , , , failed]: Point) => failed === true },
];
const RADIUS = 2.25;
const REACH_PIXELS = 10;
const SHORTEST_MS = 0.01;

const octaves = ([, durationMs]: Point) => Math.log2(Math.max(durationMs, SHORTEST_MS));

function paintPoints(plot: uPlot, points: Point[]): void {
  const { ctx } = plot;
  ctx.globalAlpha = 0.65;
  for (const { color, has } of OUTCOMES) {
    ctx.fillStyle = cssColor(color);
    for (const point of points.filter(has)) {
      const [x, y] = [plot.valToPos(point[0], 'x', true), plot.valToPos(octaves(point), 'y', true)];
      ctx.beginPath();
      ctx.arc(x, y, RADIUS * uPlot.pxRatio, 0, 2 * Math.PI);
      ctx.fill();
    }
  }
}

function pointAt({ plot, left, top }: Pointer, points: Point[]): Point | undefined {
  let nearest: Point | undefined;
  let reach = REACH_PIXELS;
  for (const point of points) {
    const [x, y] = [plot.valToPos(point[0], 'x'), plot.valToPos(octaves(point), 'y')];
    const distance = Math.hypot(x - left, y - top);
    if (distance < reach) [nearest, reach] = [point, distance];
  }
  return nearest;
}

function spanOf({ after, before }: Scatter['range'], points: Point[]): TimeSpan {
  const [first, last] = [points[0]?.[0] ?? 0, points.at(-1)?.[0] ?? 0];
  const margin = Math.max((last - first) / 100, 1);
  const end = after === null ? last + margin : Math.max(last + margin, Date.now() / 1000);
  return [after ?? first - margin, before ?? end];
}

export function LatencyScatter({ scatter }: { scatter: Scatter }) {
  const { points, data, span } = useMemo(() => {
    const points = [...scatter.points].sort((a, b) => a[0] - b[0]);
    const data: uPlot.AlignedData = [points.map(([start]) => start), points.map(octaves)];
    return { points, data, span: spanOf(scatter.range, points) };
  }, [scatter]);
  const latest = useRef(points);
  latest.current = points;

  const drawing = () => ({
    series: [{ paths: () => null, points: { show: false } }],
    scale: log2Scale,
    axis: log2Axis(formatMs),
    paint: (plot: uPlot) => paintPoints(plot, latest.current),
  });

  function tooltip(pointer: Pointer) {
    const point = pointAt(pointer, points);
    return (
      point && (
        <p class="row nowrap">
          {point[4] === undefined ? (
            <StatusBadge status={point[2]} />
          ) : (
            <Badge tone={point[4] ? 'bad' : 'good'}>{point[4] ? 'failed' : 'ok'}</Badge>
          )}
          <strong>{formatMs(point[1])}</strong>
          <span class="muted">{formatTime(point[0])}</span>
        </p>
      )
    );
  }

  function open(pointer: Pointer) {
    const point = pointAt(pointer, points);
    if (point) navigate(traceLink(point[3]));
  }

  return (
    <figure>
      <ChartHeader title="Latency">
        <span class="muted small truncate">
          {scatter.sampled && 'A sample of the matches. '}Drag to zoom, click to open.
        </span>
        <Legend items={OUTCOMES.filter(({ has }) => points.some(has))} />
      </ChartHeader>
      <DeployMarks site={useSelection().site}>
        <Plot
          label="Latency of each trace over time"
          height={150}
          onSelect={zoomTo}
          onClick={open}
          {...{ span, data, drawing, tooltip }}
        />
      </DeployMarks>
    </figure>
  );
}
