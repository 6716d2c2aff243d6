/* SPDX-License-Identifier: Apache-2.0 */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { plural } from '../lib/format';
import { useTheme } from '../lib/theme';
import { Box } from './boxes';
import { Tooltip, type Point } from './Details';
import { draw } from './draw';
import { clampRange, place, type Range, type Rows } from './layout';
import { neighbour } from './navigation';
import { changeColor, fullChange, kindColor, matchColor } from './palette';
import type { Matches } from './search';
import { TimeAxis } from './TimeAxis';
import { useViewport, type ViewportProps } from './useViewport';

const DRAG_THRESHOLD = 4;

interface Props extends ViewportProps {
  matches: Matches | undefined;
  onRange: (range: Range) => void;
  onSelect: (box: Box) => void;
  /** Without a box, back to the whole graph. */
  onZoom: (box?: Box) => void;
  onMenu: (box: Box, at: Point) => void;
}

function useColors({ reading, root, matches }: Props, unzoomed: Rows) {
  const theme = useTheme();
  const compared = reading.profile.base !== null;
  return useMemo(() => {
    const full = compared ? fullChange(root, unzoomed.flat()) : 0;
    const byFrame = new Map<Box['frame'], string>();
    return ({ frame, value, base }: Box) => {
      // A comparison keeps its colours; there a search only fades the rest.
      if (compared) return changeColor(theme, (value - base) / full);
      if (matches?.frames.has(frame)) return matchColor(theme);
      const color = byFrame.get(frame) ?? kindColor(theme, frame.kind, frame.name);
      byFrame.set(frame, color);
      return color;
    };
  }, [theme, compared, root, unzoomed, matches]);
}

/** Dragging pans a zoomed graph, and Ctrl with the wheel (or a pinch) zooms around the pointer. */
function usePanAndZoom({ root, range, onRange }: Props, pixels: number) {
  const drag = useRef<{ x: number; start: number; moved: boolean } | undefined>(undefined);
  const zoomAround = (share: number, factor: number) => {
    const width = Math.min(range.width * factor, root.width);
    onRange(clampRange(root, range.start + (range.width - width) * share, width));
  };
  return {
    zoomAround,
    wasDrag: () => drag.current?.moved,
    leave: () => {
      drag.current = undefined;
    },
    press: ({ clientX }: PointerEvent) => {
      drag.current = { x: clientX, start: range.start, moved: false };
    },
    move: ({ clientX, buttons }: PointerEvent) => {
      if (!drag.current || buttons !== 1 || range.width >= root.width) return;
      const distance = clientX - drag.current.x;
      drag.current.moved ||= Math.abs(distance) > DRAG_THRESHOLD;
      const start = drag.current.start - (distance * range.width) / pixels;
      if (drag.current.moved) onRange(clampRange(root, start, range.width));
    },
    wheel: (event: WheelEvent) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoomAround(event.offsetX / pixels, Math.exp(Math.max(Math.min(event.deltaY, 30), -30) / 100));
    },
  };
}

/** The graph itself: a canvas in a scrolling viewport, and what the pointer and keys do there. */
export function Flames(props: Props) {
  const { reading, root, range, selected, matches, upward, rowHeight } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const [pointer, setPointer] = useState<(Point & { at: Point }) | undefined>(undefined);
  const viewport = useViewport(props);
  const { width: pixels, height, rows, rowTop, boxUnder } = viewport;
  const gestures = usePanAndZoom(props, pixels);
  const color = useColors(props, viewport.unzoomed);
  const hovered = pointer && boxUnder(pointer.x, pointer.y);

  useLayoutEffect(() => {
    if (!canvas.current) return;
    const faded = (box: Box) =>
      matches ? !matches.frames.has(box.frame) : range instanceof Box && box.depth < range.depth;
    draw(canvas.current, { rows, width: pixels, height, rowHeight, rowTop, color, faded });
  }, [rows, pixels, height, rowHeight, rowTop, color, matches, range]);

  function openMenuByKey(box: Box) {
    const corner = canvas.current?.getBoundingClientRect() ?? { x: 0, y: 0 };
    const x = corner.x + place(box, range, pixels).x;
    props.onMenu(box, { x, y: corner.y + rowTop(box.depth) + rowHeight });
  }

  function onKeyDown(event: KeyboardEvent) {
    const { key } = event;
    const box = selected ?? root;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key.startsWith('Arrow')) props.onSelect(neighbour(rows, box, key, upward) ?? box);
    else if (key === 'Enter') props.onZoom(box);
    else if (key === 'Escape' || key === '0') props.onZoom();
    else if (key === '+' || key === '-') gestures.zoomAround(0.5, key === '+' ? 0.5 : 2);
    else if (key === '.' || key === 'ContextMenu') openMenuByKey(box);
    else return;
    event.preventDefault();
    setPointer(undefined);
  }

  function outline(box: Box | undefined, kind: string) {
    const placed = box && place(box, range, pixels);
    if (!placed || placed.width <= 0) return undefined;
    const style = {
      left: `${Math.round(placed.x)}px`,
      top: `${rowTop(placed.box.depth)}px`,
      width: `${Math.max(placed.width - 1, 2)}px`,
      height: `${rowHeight - 1}px`,
    };
    return <div class={`flame-outline ${kind}`} style={style} />;
  }

  return (
    <div class={`flames ${upward ? 'upward' : ''}`}>
      {reading.timed && pixels > 0 && <TimeAxis range={range} pixels={pixels} />}
      <div
        class="flame-viewport"
        ref={viewport.element}
        style={{ height: `${height}px` }}
        tabIndex={0}
        role="application"
        aria-label="Flame graph. Arrow keys move between frames, Enter zooms, Escape zooms out."
        onKeyDown={onKeyDown}
        onScroll={viewport.onScroll}
      >
        <div class="flame-extent" style={{ height: `${viewport.extent}px` }}>
          <div class="flame-window" style={{ height: `${height}px` }}>
            <canvas
              ref={canvas}
              style={{ width: `${pixels}px`, height: `${height}px`, cursor: hovered && 'pointer' }}
              onPointerDown={gestures.press}
              onPointerMove={(event) => {
                const at = { x: event.clientX, y: event.clientY };
                gestures.move(event);
                setPointer({ at, x: event.offsetX, y: event.offsetY });
              }}
              onPointerLeave={() => {
                gestures.leave();
                setPointer(undefined);
              }}
              onWheel={gestures.wheel}
              onClick={({ offsetX, offsetY }) => {
                const box = boxUnder(offsetX, offsetY);
                if (box && !gestures.wasDrag()) props.onZoom(box);
              }}
              onContextMenu={(event) => {
                const box = boxUnder(event.offsetX, event.offsetY);
                if (!box) return;
                event.preventDefault();
                setPointer(undefined);
                props.onMenu(box, { x: event.clientX, y: event.clientY });
              }}
            />
            {outline(hovered, 'hovered')}
            {outline(selected, 'selected')}
            {viewport.rowsScrolledPast > 0 && (
              <button
                type="button"
                class="flame-outer"
                tabIndex={-1}
                onClick={viewport.scrollToRoot}
              >
                {upward ? '↓' : '↑'} {plural(viewport.rowsScrolledPast, 'outer frame')}
              </button>
            )}
          </div>
        </div>
      </div>
      {hovered && <Tooltip reading={reading} box={hovered} at={pointer.at} />}
    </div>
  );
}
