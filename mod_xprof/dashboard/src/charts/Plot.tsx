/* SPDX-License-Identifier: Apache-2.0 */
import 'uplot/dist/uPlot.min.css';
import './charts.css';
import type { ComponentChildren } from 'preact';
import { useContext, useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { cssColor, useTheme } from '../lib/theme';
import { useWidth } from '../lib/useWidth';
import { timeAxis } from './axes';
import { MarksContext, paintMarks, type Mark } from './DeployMarks';

/** From and to, in Unix seconds. */
export type TimeSpan = readonly [number, number];

/** What is drawn against the time axis. */
export interface Drawing {
  /** Every series but time. */
  series: uPlot.Series[];
  scale: uPlot.Scale;
  axis: uPlot.Axis;
  /** For what uPlot has no series for. Drawn inside the plot's area. */
  paint?: (plot: uPlot) => void;
}

/** Where the pointer is, in CSS pixels from the corner of the plot's area. */
export interface Pointer {
  plot: uPlot;
  left: number;
  top: number;
}

interface Props {
  /** Says what the chart shows, for screen readers. */
  label: string;
  height: number;
  span: TimeSpan;
  data: uPlot.AlignedData;
  /** When nothing was measured. These are shaded, so that they do not read as zeros. */
  pauses?: TimeSpan[];
  /** Called again when the theme or drawingKey changes. */
  drawing: () => Drawing;
  drawingKey?: string;
  tooltip: (pointer: Pointer) => ComponentChildren;
  onSelect?: (span: TimeSpan) => void;
  onClick?: (pointer: Pointer) => void;
}

const DRAG_PIXELS = 6;

function pointerOf(plot: uPlot): Pointer | null {
  const { left = -1, top = -1 } = plot.cursor;
  return left < 0 ? null : { plot, left, top };
}

function paintPauses(plot: uPlot, pauses: TimeSpan[]): void {
  const { ctx, bbox } = plot;
  const caption = 'Paused';
  ctx.font = `${11 * devicePixelRatio}px ${getComputedStyle(plot.root).fontFamily}`;
  ctx.textAlign = 'center';
  for (const pause of pauses) {
    const [left = 0, right = 0] = pause.map((time) => plot.valToPos(time, 'x', true));
    ctx.fillStyle = cssColor('--track');
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    ctx.fillStyle = cssColor('--muted');
    if (ctx.measureText(caption).width < right - left) {
      ctx.fillText(caption, (left + right) / 2, bbox.top + bbox.height / 2);
    }
  }
}

type MarkedProps = Props & { marks: Mark[] };

function paintClipped(plot: uPlot, paint: Drawing['paint'], { pauses = [], marks }: MarkedProps) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  paintPauses(plot, pauses);
  paint?.(plot);
  paintMarks(plot, marks);
  ctx.restore();
}

function createPlot(
  parent: HTMLElement,
  props: () => MarkedProps,
  onMove: (at: Pointer | null) => void,
) {
  const { height, data, onSelect, drawing } = props();
  const { series, scale, axis, paint } = drawing();
  const select = (plot: uPlot) => {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (width < DRAG_PIXELS) return;
    props().onSelect?.([plot.posToVal(left, 'x'), plot.posToVal(left + width, 'x')]);
  };
  const options: uPlot.Options = {
    width: parent.clientWidth,
    height,
    padding: [8, 8, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { x: Boolean(onSelect), setScale: false, dist: DRAG_PIXELS },
    },
    scales: { x: { range: () => [...props().span] }, y: scale },
    axes: [timeAxis(), axis],
    series: [{}, ...series],
    hooks: {
      draw: [(plot) => paintClipped(plot, paint, props())],
      setCursor: [(plot) => onMove(pointerOf(plot))],
      setSelect: [select],
    },
  };
  const plot = new uPlot(options, data, parent);
  plot.over.addEventListener('click', () => {
    const pointer = pointerOf(plot);
    if (pointer) props().onClick?.(pointer);
  });
  return plot;
}

function Tooltip({ pointer, children }: { pointer: Pointer; children: ComponentChildren }) {
  const { plot, left, top } = pointer;
  const x = plot.over.offsetLeft + left;
  const side = x < plot.width / 2 ? { left: `${x + 14}px` } : { right: `${plot.width - x + 14}px` };
  return (
    <div class="chart-tooltip" style={{ ...side, top: `${top}px` }}>
      {children}
    </div>
  );
}

/** A uPlot chart over time that follows its width and the theme, with a tooltip. */
export function Plot(props: Props) {
  const { label, height, data, span, drawingKey } = props;
  const [from, to] = span;
  const parent = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const marks = useContext(MarksContext);
  const latest = useRef({ ...props, marks });
  latest.current = { ...props, marks };
  const [pointer, setPointer] = useState<Pointer | null>(null);
  const width = useWidth(parent);
  const theme = useTheme();

  useLayoutEffect(() => {
    if (!parent.current) return;
    const created = createPlot(parent.current, () => latest.current, setPointer);
    plot.current = created;
    return () => created.destroy();
  }, [theme, drawingKey]);
  useLayoutEffect(() => {
    if (width > 0) plot.current?.setSize({ width, height });
  }, [width, height]);
  useLayoutEffect(() => plot.current?.setData(data), [data, from, to, marks]);

  const tooltip = pointer?.plot === plot.current && props.tooltip(pointer);
  const deploys = marks.filter(({ time }) => time >= from && time <= to).map(({ name }) => name);
  return (
    <div
      class="chart"
      role="img"
      aria-label={label}
      aria-description={deploys.length > 0 ? `Deploys: ${deploys.join(', ')}` : undefined}
    >
      <div ref={parent} style={{ height: `${height}px` }} />
      {pointer && tooltip && <Tooltip pointer={pointer}>{tooltip}</Tooltip>}
    </div>
  );
}
