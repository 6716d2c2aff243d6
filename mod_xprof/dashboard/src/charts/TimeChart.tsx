/* SPDX-License-Identifier: Apache-2.0 */
import { useMemo, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { formatTime } from '../lib/format';
import { cssColor } from '../lib/theme';
import { log2Axis, log2Scale, valueAxis } from './axes';
import { ChartHeader, Legend, Swatch } from './Legend';
import { Plot, type Pointer, type TimeSpan } from './Plot';

export interface Series {
  label: string;
  /** A token such as "--series-1". */
  color: string;
  /** One for each time; null leaves a gap. */
  values: (number | null)[];
}

interface Props {
  title: string;
  height: number;
  span: TimeSpan;
  pauses?: TimeSpan[];
  times: number[];
  series: Series[];
  format: (value: number) => string;
  /** Draws a bar from each time to the next, later series in front, instead of lines. */
  bars?: boolean;
  /** Keeps a spike from flattening everything else. */
  logarithmic?: boolean;
  initiallyHidden?: string[];
  onSelect?: (span: TimeSpan) => void;
}

const FROM_ZERO: uPlot.Scale = { range: (_plot, _low, high) => [0, high * 1.1 || 1] };

const logarithm = (value: number | null) => (value ? Math.log2(value) : null);

/** A value with gaps on both sides has no line, so it gets a point. */
function isolatedPoints(plot: uPlot, series: number): number[] {
  const values = [...(plot.data[series] ?? [])];
  return values.flatMap((value, at) =>
    value != null && values[at - 1] == null && values[at + 1] == null ? at : [],
  );
}

function lineStyle(color: string): uPlot.Series {
  const points = { show: false, size: 4, fill: color, filter: isolatedPoints };
  return { stroke: color, width: 1.5, points };
}

function barStyle(color: string): uPlot.Series {
  const paths = uPlot.paths.bars?.({ align: 1, size: [0.8, Infinity] });
  return { fill: color, alpha: 0.75, width: 0, points: { show: false }, paths };
}

export function TimeChart(props: Props) {
  const { title, height, span, times, series, format, bars, logarithmic, onSelect } = props;
  const [hidden, setHidden] = useState(props.initiallyHidden ?? []);
  const shown = useMemo(
    () => series.filter(({ label }) => !hidden.includes(label)),
    [series, hidden],
  );
  const data = useMemo<uPlot.AlignedData>(
    () => [times, ...shown.map(({ values }) => (logarithmic ? values.map(logarithm) : values))],
    [times, shown, logarithmic],
  );

  const drawing = () => ({
    series: shown.map(({ color }) => (bars ? barStyle : lineStyle)(cssColor(color))),
    scale: logarithmic ? log2Scale : FROM_ZERO,
    axis: logarithmic ? log2Axis(format) : valueAxis(format),
  });

  function tooltip({ plot, left }: Pointer) {
    const time = plot.posToVal(left, 'x');
    const at = bars ? times.findLastIndex((start) => start <= time) : plot.posToIdx(left);
    const rows = shown.flatMap(({ label, color, values }) => {
      const value = values[at];
      if (value == null) return [];
      return (
        <p key={label} class="row">
          <Swatch color={color} />
          <span class="grow">{label}</span>
          <strong>{format(value)}</strong>
        </p>
      );
    });
    return rows.length > 0 && [<p class="muted">{formatTime(times[at])}</p>, rows];
  }

  const toggle = (label: string) =>
    setHidden(hidden.includes(label) ? hidden.filter((it) => it !== label) : [...hidden, label]);

  return (
    <figure>
      <ChartHeader title={title}>
        {series.length > 1 && <Legend items={series} hidden={hidden} onToggle={toggle} />}
      </ChartHeader>
      <Plot
        label={`${title} over time`}
        pauses={props.pauses}
        drawingKey={shown.map(({ label }) => label).join()}
        {...{ height, span, data, drawing, tooltip, onSelect }}
      />
    </figure>
  );
}
