/* SPDX-License-Identifier: Apache-2.0 */
import { useCallback, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { useWidth } from '../lib/useWidth';
import type { Box } from './boxes';
import type { Reading } from './Details';
import { boxAt, layOut, type Range } from './layout';
import { trunkRows } from './navigation';

const LEAST_ROWS = 6;
/** What the page needs around a graph that fills the window, in pixels. */
const SURROUNDINGS = 170;

export interface ViewportProps {
  reading: Reading;
  root: Box;
  range: Range;
  selected: Box | undefined;
  upward: boolean;
  rowHeight: number;
  minWidth: number;
}

/** The height in rows of a graph or tree that fills the window. */
export function rowsInWindow(rowHeight: number): number {
  return Math.floor(Math.max(innerHeight - SURROUNDINGS, 320) / rowHeight);
}

/** Lays the boxes out in a scrolling element, and maps between them and its pixels. */
export function useViewport(props: ViewportProps) {
  const { root, range, selected, upward, rowHeight, minWidth } = props;
  const { reverse } = props.reading;
  const element = useRef<HTMLDivElement>(null);
  const width = useWidth(element);
  // An upward graph scrolls from its bottom, so this always counts from the root.
  const [scrolled, setScrolled] = useState(0);
  const unzoomed = useMemo(() => layOut(root, root, width, minWidth), [root, width, minWidth]);
  const rows = useMemo(
    () => (range === root ? unzoomed : layOut(root, range, width, minWidth)),
    [root, range, width, minWidth, unzoomed],
  );
  // The height stays the same through a zoom, so that the page does not jump.
  const height =
    Math.max(Math.min(unzoomed.length, rowsInWindow(rowHeight)), LEAST_ROWS) * rowHeight;

  const laidOut = width > 0;
  useLayoutEffect(() => {
    if (!element.current || !laidOut || range !== root) return;
    element.current.scrollTop = trunkRows(root, reverse) * rowHeight * (upward ? -1 : 1);
  }, [root, range, rowHeight, upward, reverse, laidOut]);

  useLayoutEffect(() => {
    if (!element.current || !selected) return;
    const near = selected.depth * rowHeight;
    const least = near + LEAST_ROWS * rowHeight - height;
    const to = Math.min(Math.max(Math.abs(element.current.scrollTop), least), near);
    element.current.scrollTop = upward ? -to : to;
  }, [selected, range, rowHeight, height, upward]);

  return {
    element,
    width,
    height,
    extent: Math.max(rows.length * rowHeight, height),
    rows,
    unzoomed,
    rowsScrolledPast: Math.round(scrolled / rowHeight),
    scrollToRoot: () => element.current?.scrollTo(0, 0),
    onScroll: () => setScrolled(Math.abs(element.current?.scrollTop ?? 0)),
    rowTop: useCallback(
      (depth: number) =>
        upward ? height - (depth + 1) * rowHeight + scrolled : depth * rowHeight - scrolled,
      [upward, height, rowHeight, scrolled],
    ),
    boxUnder: (x: number, y: number) =>
      boxAt(rows, Math.floor(((upward ? height - y : y) + scrolled) / rowHeight), x),
  };
}
