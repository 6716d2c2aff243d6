/* SPDX-License-Identifier: Apache-2.0 */
import { createContext, type ComponentChildren } from 'preact';
import type uPlot from 'uplot';
import { cssColor } from '../lib/theme';
import { useApi } from '../lib/useApi';

export interface Mark {
  time: number;
  name: string;
}

const NO_MARKS: Mark[] = [];
const REFRESH_MS = 30_000;
const LONGEST_CAPTION = 24;

export const MarksContext = createContext(NO_MARKS);

/** Every chart inside marks the deploys of a site, or of all sites if that is empty. */
export function DeployMarks({ site, children }: { site: string; children: ComponentChildren }) {
  const { data } = useApi<{ deploys: Mark[] }>(
    'api/deploys',
    { vhost: site },
    { refreshMs: REFRESH_MS },
  );
  return (
    <MarksContext.Provider value={data?.deploys ?? NO_MARKS}>{children}</MarksContext.Provider>
  );
}

/** The marks come newest first. Each has its name on its left, if the next one leaves room. */
export function paintMarks(plot: uPlot, marks: Mark[]): void {
  const { ctx, bbox } = plot;
  const gap = 4 * devicePixelRatio;
  const places = marks.map(({ time }) => plot.valToPos(time, 'x', true));
  ctx.font = `${11 * devicePixelRatio}px ${getComputedStyle(plot.root).fontFamily}`;
  ctx.textAlign = 'right';
  ctx.textBaseline = 'top';
  ctx.globalAlpha = 1;
  ctx.strokeStyle = cssColor('--muted');
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([gap, gap]);
  marks.forEach(({ name }, index) => {
    const x = places[index] ?? 0;
    const room = x - Math.max(places[index + 1] ?? 0, bbox.left) - 2 * gap;
    const caption = name.length > LONGEST_CAPTION ? `${name.slice(0, LONGEST_CAPTION)}…` : name;
    if (x < bbox.left || x > bbox.left + bbox.width) return;
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
    const { width } = ctx.measureText(caption);
    if (width > room) return;
    ctx.fillStyle = cssColor('--surface');
    ctx.fillRect(x - gap - width, bbox.top, width, 3 * gap);
    ctx.fillStyle = cssColor('--muted');
    ctx.fillText(caption, x - gap, bbox.top);
  });
}
