/* SPDX-License-Identifier: Apache-2.0 */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Icon } from '../components/Icon';
import { classes } from '../lib/classes';
import { formatCount, formatPercent } from '../lib/format';
import { useTheme } from '../lib/theme';
import type { Box } from './boxes';
import type { Point, Reading } from './Details';
import { findBoxes, trunkRows } from './navigation';
import { kindColor } from './palette';
import type { Matches } from './search';
import { rowsInWindow } from './useViewport';
import { formatChange, formatPerRequest, formatValue } from './values';

/** Without a search, calls with this share of the total start open. */
const OPEN_SHARE = 0.15;
const OPEN_MATCHES = 20;
const ROW_HEIGHT = 24;
const INDENT = 12;

interface Props {
  reading: Reading;
  root: Box;
  selected: Box | undefined;
  matches: Matches | undefined;
  onSelect: (box: Box) => void;
  onMenu: (box: Box, at: Point) => void;
}

function ancestorsOf(boxes: (Box | undefined)[]): Set<Box> {
  const ancestors = new Set<Box>();
  for (const box of boxes) for (let up = box?.parent; up; up = up.parent) ancestors.add(up);
  return ancestors;
}

/** Heaviest first or, in a comparison, what grew most. */
function listRows(root: Box, isOpen: (box: Box) => boolean): Box[] {
  const rows: Box[] = [];
  const pending = [root];
  for (let box = pending.pop(); box; box = pending.pop()) {
    rows.push(box);
    if (!isOpen(box)) continue;
    const children = [...box.children].sort((a, b) => a.value - a.base - (b.value - b.base));
    for (const child of children) pending.push(child);
  }
  return rows;
}

function columns({ profile, reverse }: Reading): [string, (box: Box) => string][] {
  if (profile.base) {
    return [
      ['Change', (box) => formatChange(profile, box)],
      ['Baseline', (box) => formatPerRequest(profile, box.base)],
      ['Now', (box) => formatPerRequest(profile, box.value)],
    ];
  }
  const self = (box: Box) => (box.self > 0 ? formatValue(profile.unit, box.self) : '');
  return [
    ['Share', (box) => formatPercent(box.value / profile.value)],
    ['Total', (box) => formatValue(profile.unit, box.value)],
    reverse ? ['Samples', (box) => formatCount(box.samples)] : ['Self', self],
  ];
}

function useOpenRows({ root, matches, selected }: Props) {
  const [chosen, setChosen] = useState(new Map<Box, boolean>());
  const toMatches = useMemo(() => {
    const found = matches && findBoxes(root, (box) => matches.frames.has(box.frame));
    return found && ancestorsOf(found.slice(0, OPEN_MATCHES));
  }, [root, matches]);
  const isOpen = useMemo(() => {
    const toSelected = ancestorsOf([selected]);
    return (box: Box) =>
      toSelected.has(box) ||
      (chosen.get(box) ??
        (box === root || (toMatches?.has(box) ?? box.width >= root.width * OPEN_SHARE)));
  }, [root, chosen, toMatches, selected]);
  return {
    isOpen,
    rows: useMemo(() => listRows(root, isOpen), [root, isOpen]),
    setOpen: (box: Box, open: boolean) => {
      // What is open on the way here stays open once the selection moves on.
      const path = [...ancestorsOf([box])].map((up): [Box, boolean] => [up, true]);
      setChosen(new Map([...chosen, ...path, [box, open]]));
    },
  };
}

/** The same boxes as an outline. Only the rows in view are in the document. */
export function CallTree(props: Props) {
  const { reading, selected, matches, onSelect, onMenu } = props;
  const viewport = useRef<HTMLDivElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const { rows, isOpen, setOpen } = useOpenRows(props);
  const theme = useTheme();
  const cells = columns(reading);
  const fitting = rowsInWindow(ROW_HEIGHT);
  const first = Math.max(Math.floor(scrolled / ROW_HEIGHT) - 10, 0);
  const at = selected ? rows.indexOf(selected) : -1;

  useLayoutEffect(() => {
    if (viewport.current)
      viewport.current.scrollTop = trunkRows(props.root, reading.reverse) * ROW_HEIGHT;
  }, [props.root, reading.reverse]);

  useLayoutEffect(() => {
    const element = viewport.current;
    if (!element || at < 0) return;
    const lowest = (at + 2) * ROW_HEIGHT - element.clientHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), at * ROW_HEIGHT);
  }, [at]);

  function onKeyDown(event: KeyboardEvent) {
    const { key } = event;
    const box = selected ?? props.root;
    const open = isOpen(box) && box.children.length > 0;
    if (key === 'ArrowDown' || (key === 'ArrowRight' && open)) onSelect(rows[at + 1] ?? box);
    else if (key === 'ArrowUp') onSelect(rows[at - 1] ?? box);
    else if (key === 'ArrowLeft' && !open) onSelect(box.parent ?? box);
    else if (['ArrowLeft', 'ArrowRight', 'Enter'].includes(key)) setOpen(box, !open);
    else if (key === '.' || key === 'ContextMenu') {
      const name = viewport.current?.querySelector('[aria-selected=true] .mono');
      const { x, bottom } = name?.getBoundingClientRect() ?? { x: 0, bottom: 0 };
      onMenu(box, { x, y: bottom });
    } else return;
    event.preventDefault();
  }

  return (
    <div
      class="call-tree"
      ref={viewport}
      style={{ maxHeight: `${fitting * ROW_HEIGHT}px` }}
      tabIndex={0}
      role="treegrid"
      aria-label="Call tree"
      aria-rowcount={rows.length + 1}
      onKeyDown={onKeyDown}
      onScroll={({ currentTarget }) => setScrolled(currentTarget.scrollTop)}
    >
      <div class="call-row heading" role="row">
        {[...cells.map(([title]) => title), 'Function'].map((title) => (
          <span key={title} role="columnheader">
            {title}
          </span>
        ))}
      </div>
      <div
        role="rowgroup"
        style={{ height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}
      >
        {rows.slice(first, first + fitting + 20).map((box, index) => (
          <div
            key={first + index}
            class={classes('call-row', matches?.frames.has(box.frame) && 'matched')}
            role="row"
            aria-level={box.depth + 1}
            aria-selected={box === selected}
            aria-expanded={box.children.length > 0 ? isOpen(box) : undefined}
            onClick={() => {
              setOpen(box, !isOpen(box));
              onSelect(box);
            }}
            onContextMenu={(event) => {
              event.preventDefault();
              onMenu(box, { x: event.clientX, y: event.clientY });
            }}
          >
            {cells.map(([title, text]) => (
              <span key={title} role="gridcell">
                {text(box)}
              </span>
            ))}
            <span role="gridcell" class="row" style={{ marginLeft: `${box.depth * INDENT}px` }}>
              <span class={classes('call-toggle', box.children.length === 0 && 'leaf')}>
                <Icon name={isOpen(box) ? 'chevronDown' : 'chevronRight'} size={12} />
              </span>
              <i class="flame-swatch" style={{ background: kindColor(theme, box.frame.kind) }} />
              <span class="mono">{box.frame.name}</span>
            </span>
          </div>
        ))}
      </div>
    </div>
  );
}
