/* SPDX-License-Identifier: Apache-2.0 */
import type { Box } from './boxes';

/** The part of the X axis that is in view, in the profile's unit. */
export interface Range {
  start: number;
  width: number;
}

/** A box in pixels, clipped to the view. */
export interface Placed {
  box: Box;
  x: number;
  width: number;
}

/** One list per depth, each from left to right. */
export type Rows = Placed[][];

export function place(box: Box, range: Range, pixels: number): Placed {
  const scale = pixels / range.width;
  const x = Math.max((box.start - range.start) * scale, 0);
  const end = Math.min((box.start + box.width - range.start) * scale, pixels);
  return { box, x, width: end - x };
}

/**
 * Of boxes narrower than a pixel, one per pixel is kept and none is opened. So the work is bounded
 * by the view's area, and a crowd of small calls still shows as a band.
 */
export function layOut(root: Box, range: Range, pixels: number, minWidth: number): Rows {
  const rows: Rows = [];
  let row = range.width > 0 && pixels > 0 ? [place(root, range, pixels)] : [];
  while (row.length > 0) {
    rows.push(row);
    const next: Placed[] = [];
    let filled = -1;
    for (const parent of row) {
      for (const child of parent.width >= 1 ? parent.box.children : []) {
        const placed = place(child, range, pixels);
        const visible = placed.width > 1e-6 && placed.width >= minWidth;
        if (!visible || (placed.width < 1 && placed.x < filled)) continue;
        next.push(placed);
        filled = placed.x + Math.max(placed.width, 1);
      }
    }
    row = next;
  }
  return rows;
}

export function boxAt(rows: Rows, depth: number, x: number): Box | undefined {
  return rows[depth]?.findLast(
    (placed) => x >= placed.x && x < placed.x + Math.max(placed.width, 1),
  )?.box;
}

/** A range of that width, moved as little as it takes to lie within the root. */
export function clampRange(root: Box, start: number, width: number): Range {
  const clamped = Math.min(Math.max(width, 1), root.width);
  return { start: Math.min(Math.max(start, 0), root.width - clamped), width: clamped };
}
