/* SPDX-License-Identifier: Apache-2.0 */
import type uPlot from 'uplot';
import { formatClock, formatDay } from '../lib/format';
import { cssColor } from '../lib/theme';

/** The same for every chart, so that charts above one another line up. */
const VALUE_AXIS_WIDTH = 56;
const WIDEST_TIME_LABEL = 50;
const DAY = 86_400;

function axisStyle(): uPlot.Axis {
  return {
    stroke: cssColor('--muted'),
    font: `11px ${cssColor('--font')}`,
    ticks: { show: false },
    grid: { stroke: cssColor('--grid'), width: 1 },
  };
}

function timeLabel(seconds: number, step: number): string {
  const clock = formatClock(seconds);
  if (step >= DAY || (step >= 3600 && clock === '00:00:00')) return formatDay(seconds);
  return step >= 60 ? clock.slice(0, 5) : clock;
}

/** Whether a label centred on that time would end inside the chart. */
function hasRoom(plot: uPlot, seconds: number): boolean {
  return VALUE_AXIS_WIDTH + plot.valToPos(seconds, 'x') + WIDEST_TIME_LABEL / 2 < plot.width;
}

export function timeAxis(): uPlot.Axis {
  return {
    ...axisStyle(),
    size: 22,
    gap: 6,
    space: 90,
    grid: { show: false },
    values: (plot, ticks, _axis, _space, step) =>
      ticks.map((tick) =>
        Number.isInteger(tick) && hasRoom(plot, tick) ? timeLabel(tick, step) : '',
      ),
  };
}

export function valueAxis(format: (value: number) => string): uPlot.Axis {
  return {
    ...axisStyle(),
    size: VALUE_AXIS_WIDTH,
    gap: 6,
    space: 26,
    values: (_plot, ticks) => ticks.map(format),
  };
}

/** At most `most` round values between low and high, spread evenly on a logarithmic scale. */
export function logTicks(low: number, high: number, most: number): number[] {
  let ticks: number[] = [];
  for (const multiples of [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]]) {
    ticks = [];
    for (let power = 10 ** Math.floor(Math.log10(low)); power <= high; power *= 10) {
      ticks.push(...multiples.map((n) => n * power).filter((n) => n >= low && n <= high));
    }
    if (ticks.length <= most) break;
  }
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / most) === 0);
}

/** For series that hold the logarithms, to base 2, of their values. */
export const log2Scale: uPlot.Scale = {
  range: (_plot, low: number | null, high: number | null) => [(low ?? 0) - 0.5, (high ?? 10) + 0.5],
};

/** The axis of such series. */
export function log2Axis(format: (value: number) => string): uPlot.Axis {
  return {
    ...valueAxis((exponent) => format(2 ** exponent)),
    splits: (plot, _axis, low, high) =>
      logTicks(2 ** low, 2 ** high, plot.height / 24).map(Math.log2),
  };
}
