/* SPDX-License-Identifier: Apache-2.0 */
import './flamegraph.css';
import { useCallback, useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { Empty } from '../components/States';
import { Box, mergeFromLeaves, mergeFromRoot, mergeInTimeOrder } from './boxes';
import { CallTree } from './CallTree';
import { FrameMenu, Selection, type Point } from './Details';
import { Flames } from './Flames';
import type { Range } from './layout';
import { findBoxes } from './navigation';
import { mixesPhpAndNative, withoutNativeFrames } from './phpOnly';
import { exactSearch, findMatches } from './search';
import { Stacks } from './stacks';
import { Legend, Toolbar } from './Toolbar';
import type { FlameGraphProps, FlameView, FrameAction, Profile } from './types';
import { describeZoom, findZoom } from './zoom';

const DEFAULT_ROW_HEIGHT = 18;

/** A mode that this profile cannot show, perhaps from a URL, falls back to merged. */
function resolveView(profile: Profile, wanted: Partial<FlameView>): FlameView {
  const { mode, reverse = false, search = '', flip = false, zoom = '' } = wanted;
  const canTime = profile.timeline !== null && !profile.base && !reverse;
  const known = mode === 'merged' || mode === 'tree';
  return { mode: known ? mode : canTime ? 'time' : 'merged', reverse, search, flip, zoom };
}

function useView({ profile, view: given = {}, onViewChange }: FlameGraphProps) {
  const { mode, reverse, search, flip, zoom } = given;
  const [wanted, setWanted] = useState(given);
  // Not an ordinary effect, which runs late enough to undo the next keystroke of a search.
  useLayoutEffect(
    () => setWanted({ mode, reverse, search, flip, zoom }),
    [mode, reverse, search, flip, zoom],
  );
  const view = resolveView(profile, wanted);
  const change = (changes: Partial<FlameView>) => {
    // Another arrangement has other boxes.
    const next = {
      ...view,
      ...(('mode' in changes || 'reverse' in changes) && { zoom: '' }),
      ...changes,
    };
    setWanted(next);
    onViewChange?.(next);
  };
  return [view, change] as const;
}

/** Browsers limit how often the URL may change, so a wheel or a drag is reported once it rests. */
const GESTURE_REST_MS = 200;

interface Focus {
  root: Box;
  /** The view's zoom when this was set. */
  text: string;
  range: Range;
  selected?: Box;
  /** A gesture has changed the range since `text`. */
  moving?: boolean;
}

/** The zoom and the selection. With other boxes or another `text`, they start again from `text`. */
function useFocus(root: Box, text: string, onZoom: (text: string) => void) {
  const fromText = useMemo((): Focus => {
    const range = findZoom(root, text);
    return {
      root,
      text,
      range,
      selected: range instanceof Box && range !== root ? range : undefined,
    };
  }, [root, text]);
  const [state, setState] = useState(fromText);
  const focus = state.root === root && state.text === text ? state : fromText;

  function report(next: Focus) {
    const described = describeZoom(root, next.range);
    setState({ ...next, text: described, moving: false });
    onZoom(described);
  }
  useEffect(() => {
    if (!focus.moving) return;
    const timer = setTimeout(() => report(focus), GESTURE_REST_MS);
    return () => clearTimeout(timer);
  });

  return {
    ...focus,
    setRange: (range: Range) =>
      setState({ ...focus, range: range.width >= root.width ? root : range, moving: true }),
    select: (selected: Box) => setState({ ...focus, selected }),
    zoom: (box = root) =>
      report({ ...focus, range: box, selected: box === root ? undefined : box }),
  };
}

/** The one flame graph: merged, in time order or as a call tree, alone or against a baseline. */
export function FlameGraph(props: FlameGraphProps) {
  const { profile: whole, frameActions, width } = props;
  const [phpOnly, setPhpOnly] = useState(false);
  const mixed = useMemo(() => mixesPhpAndNative(whole), [whole]);
  const profile = useMemo(
    () => (mixed && phpOnly ? withoutNativeFrames(whole) : whole),
    [whole, mixed, phpOnly],
  );
  const [view, changeView] = useView({ ...props, profile });
  const [menu, setMenu] = useState<{ box: Box; at: Point } | undefined>(undefined);
  const closeMenu = useCallback(() => setMenu(undefined), []);

  const reading = { profile, timed: view.mode === 'time', reverse: view.reverse };
  const merge = reading.timed ? mergeInTimeOrder : view.reverse ? mergeFromLeaves : mergeFromRoot;
  const stacks = useMemo(() => new Stacks(profile), [profile]);
  const root = useMemo(() => merge(stacks), [merge, stacks]);
  const matches = useMemo(() => findMatches(stacks, view.search), [stacks, view.search]);
  const { range, selected, setRange, select, zoom } = useFocus(root, view.zoom, (text) =>
    changeView({ zoom: text }),
  );

  if (root.value + root.base === 0) return <Empty icon="flame" title="No samples" />;

  function goToMatch(step: number) {
    const found = matches ? findBoxes(root, (box) => matches.frames.has(box.frame)) : [];
    const at = selected ? found.indexOf(selected) : -1;
    if (found.length > 0) zoom(found.at(at < 0 ? 0 : (at + step) % found.length));
  }

  const linksOf = (box: Box | undefined) => (box?.parent && frameActions?.(box.frame)) || [];
  const menuOf = (box: Box): FrameAction[] => [
    ...(view.mode === 'tree' ? [] : [{ label: 'Zoom to this frame', run: () => zoom(box) }]),
    { label: 'Find everywhere', run: () => changeView({ search: exactSearch(box.frame.name) }) },
    ...(isSecureContext
      ? [{ label: 'Copy name', run: () => void navigator.clipboard.writeText(box.frame.name) }]
      : []),
    ...linksOf(box),
  ];
  const onMenu = (box: Box, at: Point) => setMenu({ box, at });
  const shared = { reading, root, selected, matches, onSelect: select, onMenu };

  return (
    <div class="flame-graph" style={{ width: width && `${width}px` }}>
      <Toolbar
        profile={profile}
        view={view}
        matches={matches}
        phpOnly={mixed ? phpOnly : undefined}
        onPhpOnly={setPhpOnly}
        onChange={changeView}
        onNextMatch={goToMatch}
        onResetZoom={range === root ? undefined : () => zoom()}
      />
      <Selection reading={reading} box={selected} actions={linksOf(selected)}>
        <Legend profile={profile} />
      </Selection>
      {view.mode === 'tree' ? (
        <CallTree {...shared} />
      ) : (
        <Flames
          {...shared}
          range={range}
          upward={view.flip !== (props.upward === true && !view.reverse)}
          rowHeight={props.rowHeight ?? DEFAULT_ROW_HEIGHT}
          minWidth={props.minWidth ?? 0}
          onRange={setRange}
          onZoom={zoom}
        />
      )}
      {menu && (
        <FrameMenu
          title={menu.box.frame.name}
          at={menu.at}
          actions={menuOf(menu.box)}
          onClose={closeMenu}
        />
      )}
    </div>
  );
}
