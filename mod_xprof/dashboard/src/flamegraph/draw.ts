/* SPDX-License-Identifier: Apache-2.0 */
import { cssColor } from '../lib/theme';
import type { Box } from './boxes';
import type { Placed, Rows } from './layout';

const PADDING = 4;
const NARROWEST_LABEL = 24;

export interface Scene {
  rows: Rows;
  width: number;
  height: number;
  rowHeight: number;
  /** Where a row's top edge is on the canvas. */
  rowTop: (depth: number) => number;
  color: (box: Box) => string;
  faded: (box: Box) => boolean;
}

/** The end of a name says most, so its namespace or directory goes first, and then its class. */
function fit(context: CanvasRenderingContext2D, name: string, room: number): string {
  const width = (text: string) => context.measureText(text).width;
  if (width(name) <= room) return name;
  const unqualified = name.replace(/^.*[\\/](?=.)/, '…');
  if (width(unqualified) <= room) return unqualified;
  const method = unqualified.replace(/^[^(<]*::(?=.)/, '::');
  if (width(method) <= room) return method;
  const text = method.replace(/^(::|…)/, '');
  if (width(text) <= room) return text;
  let length = Math.floor((text.length * room) / width(text));
  while (length > 1 && width(`${text.slice(0, length)}…`) > room) length--;
  return length > 2 ? `${text.slice(0, length)}…` : '';
}

function drawRow(context: CanvasRenderingContext2D, scene: Scene, row: Placed[], top: number) {
  const height = scene.rowHeight - 1;
  for (const { box, x, width } of row) {
    const left = Math.round(x);
    const snapped = Math.max(Math.round(x + width) - left, 1);
    context.globalAlpha = scene.faded(box) ? 0.45 : 1;
    context.fillStyle = scene.color(box);
    context.fillRect(left, top, snapped > 2 ? snapped - 1 : snapped, height);
  }
}

function labelRow(context: CanvasRenderingContext2D, scene: Scene, row: Placed[], top: number) {
  for (const { box, x, width } of row) {
    if (width < NARROWEST_LABEL) continue;
    const label = fit(context, box.frame.name, width - PADDING - 2);
    context.globalAlpha = scene.faded(box) ? 0.7 : 1;
    context.fillText(label, Math.round(x) + PADDING, top + scene.rowHeight / 2);
  }
}

/** The canvas is only as tall as its viewport, so rows that are scrolled away cost nothing. */
export function draw(canvas: HTMLCanvasElement, scene: Scene): void {
  const context = canvas.getContext('2d');
  if (!context) return;
  canvas.width = Math.round(scene.width * devicePixelRatio);
  canvas.height = Math.round(scene.height * devicePixelRatio);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `${Math.min(scene.rowHeight - 5, 12)}px ${cssColor('--font')}`;
  context.letterSpacing = '0.01px'; // Turns off ligatures, which would show 0x50 as 0×50.
  context.textBaseline = 'middle';

  const textColor = cssColor('--text');
  scene.rows.forEach((row, depth) => {
    const top = scene.rowTop(depth);
    if (top <= -scene.rowHeight || top >= scene.height) return;
    drawRow(context, scene, row, top);
    context.fillStyle = textColor;
    if (scene.rowHeight >= 12) labelRow(context, scene, row, top);
  });
}
