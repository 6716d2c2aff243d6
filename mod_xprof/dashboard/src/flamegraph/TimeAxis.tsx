/* SPDX-License-Identifier: Apache-2.0 */
import type { Range } from './layout';

const TICK_SPACING = 110;

function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/** With as many digits as it takes for neighbouring ticks to differ. */
function label(ns: number, step: number): string {
  const [divisor, unit] = step >= 1e9 ? [1e9, 's'] : [1e6, 'ms'];
  return `${Number((ns / divisor).toFixed(6))} ${unit}`;
}

export function TimeAxis({ range, pixels }: { range: Range; pixels: number }) {
  const step = roundStep((range.width * TICK_SPACING) / pixels);
  const first = Math.ceil(range.start / step);
  const count = Math.ceil((range.start + range.width) / step) - first;
  const ticks = Array.from({ length: count || 0 }, (_, index) => (first + index) * step)
    .map((ns) => ({ ns, x: ((ns - range.start) / range.width) * pixels }))
    .filter(({ x }) => x < pixels - 50);
  return (
    <div class="flame-axis" aria-hidden="true">
      {ticks.map(({ ns, x }) => (
        <span key={ns} style={{ left: `${x}px` }}>
          {label(ns, step)}
        </span>
      ))}
    </div>
  );
}
