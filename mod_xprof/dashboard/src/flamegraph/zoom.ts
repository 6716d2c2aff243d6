/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A zoom as text, for a link: "START,WIDTH" in shares of the whole graph, and for a zoom to a frame
 * also ",DEPTH,NAME". The name finds the frame again after new samples have moved it.
 */
import { Box } from './boxes';
import { clampRange, type Range } from './layout';
import { findBoxes } from './navigation';

export function describeZoom(root: Box, range: Range): string {
  if (range === root) return '';
  const shares = [range.start, range.width].map((it) => Number((it / root.width).toFixed(8)));
  return [...shares, ...(range instanceof Box ? [range.depth, range.frame.name] : [])].join();
}

/** The whole graph, if the text makes no sense or its frame is gone. */
export function findZoom(root: Box, text: string): Range {
  const [, startShare, widthShare, depth, name] =
    /^([^,]+),([^,]+)(?:,(\d+),(.*))?$/s.exec(text) ?? [];
  const [start, width] = [Number(startShare) * root.width, Number(widthShare) * root.width];
  if (!(start >= 0 && width > 0)) return root;
  if (name === undefined) return width < root.width ? clampRange(root, start, width) : root;
  const found = findBoxes(root, (box) => box.depth === Number(depth) && box.frame.name === name);
  return found.sort((a, b) => Math.abs(a.start - start) - Math.abs(b.start - start))[0] ?? root;
}
