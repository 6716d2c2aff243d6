/* SPDX-License-Identifier: Apache-2.0 */
import type { Box } from './boxes';
import type { Rows } from './layout';

export function widestChild(box: Box): Box | undefined {
  return box.children.reduce<Box | undefined>(
    (best, child) => (best && best.width >= child.width ? best : child),
    undefined,
  );
}

/**
 * How many rows to scroll past at first. Nearly every stack of a server begins with the same
 * twenty frames, which would otherwise fill the first screen. A reversed graph has no such
 * trunk: its first rows matter most.
 */
export function trunkRows(root: Box, reverse: boolean): number {
  const CONTEXT_ROWS = 3;
  if (reverse) return 0;
  let box = root;
  for (
    let next = widestChild(box);
    next && next.width >= root.width * 0.9;
    next = widestChild(box)
  ) {
    box = next;
  }
  return Math.max(box.depth + 1 - CONTEXT_ROWS, 0);
}

/** The box that an arrow key leads to. */
export function neighbour(rows: Rows, box: Box, key: string, upward: boolean): Box | undefined {
  if (key === 'ArrowUp' || key === 'ArrowDown') {
    return (key === 'ArrowUp') === upward ? widestChild(box) : box.parent;
  }
  const row = rows[box.depth] ?? [];
  const placed =
    key === 'ArrowLeft'
      ? row.findLast((other) => other.box.start < box.start)
      : row.find((other) => other.box.start > box.start);
  return placed?.box;
}

/**
 * The outermost boxes that pass a test, widest first. The search opens a bounded number of boxes,
 * widest first at each depth, so in a vast profile it may miss the very smallest.
 */
export function findBoxes(root: Box, passes: (box: Box) => boolean): Box[] {
  const found: Box[] = [];
  let level = [root];
  for (let budget = 50_000; level.length > 0 && budget > 0; budget -= level.length) {
    const children = level.flatMap((box) => box.children);
    for (const child of children) if (passes(child)) found.push(child);
    level = children
      .filter((child) => !passes(child))
      .sort((a, b) => b.width - a.width)
      .slice(0, 500);
  }
  return found.sort((a, b) => b.width - a.width);
}
