/* SPDX-License-Identifier: Apache-2.0 */
import './flamegraph.css';
import { useCallback, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import { Empty } from '../components/States';
import { mergeFromLeaves, mergeFromRoot, mergeInTimeOrder, type Box } from './boxes';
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

const DEFAULT_ROW_HEIGHT = 18;

/** A mode that this profile cannot show, perhaps from a URL, falls back to merged. */
function resolveView(profile: Profile, { mode, reverse = false, search = '' }: Partial<FlameView>) {
  const canTime = profile.timeline !== null && !profile.base && !reverse;
  const known = mode === 'merged' || mode === 'tree';
  return { mode: known ? mode : canTime ? 'time' : 'merged', reverse, search } satisfies FlameView;
}

function useView({ profile, view: given = {}, onViewChange }: FlameGraphProps) {
  const { mode, reverse, search } = given;
  const [wanted, setWanted] = useState(given);
  // Not an ordinary effect, which runs late enough to undo the next keystroke of a search.
  useLayoutEffect(() => setWanted({ mode, reverse, search }), [mode, reverse, search]);
  const view = resolveView(profile, wanted);
  const change = (changes: Partial<FlameView>) => {
    setWanted({ ...view, ...changes });
    onViewChange?.({ ...view, ...changes });
  };
  return [view, change] as const;
}

/** The zoom and the selection. They belong to one tree of boxes, and lapse with it. */
function useFocus(root: Box) {
  const [state, setState] = useState<{ root: Box; range: Range; selected?: Box }>({
    root,
    range: root,
  });
  const focus = state.root === root ? state : { root, range: root, selected: undefined };
  return {
    ...focus,
    setRange: (range: Range) =>
      setState({ ...focus, range: range.width >= root.width ? root : range }),
    select: (selected: Box) => setState({ ...focus, selected }),
    zoom: (box?: Box) =>
      setState({ root, range: box ?? root, selected: box === root ? undefined : box }),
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
  const [flipped, setFlipped] = useState(false);
  const [menu, setMenu] = useState<{ box: Box; at: Point } | undefined>(undefined);
  const closeMenu = useCallback(() => setMenu(undefined), []);

  const reading = { profile, timed: view.mode === 'time', reverse: view.reverse };
  const merge = reading.timed ? mergeInTimeOrder : view.reverse ? mergeFromLeaves : mergeFromRoot;
  const stacks = useMemo(() => new Stacks(profile), [profile]);
  const root = useMemo(() => merge(stacks), [merge, stacks]);
  const matches = useMemo(() => findMatches(stacks, view.search), [stacks, view.search]);
  const { range, selected, setRange, select, zoom } = useFocus(root);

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
        onFlip={() => setFlipped(!flipped)}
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
          upward={flipped !== (props.upward === true && !view.reverse)}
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
