/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../components/Button';
import { Segmented, type Choice } from '../components/Field';
import { Popover } from '../components/Popover';
import { Properties } from '../components/Stat';
import { formatPercent } from '../lib/format';
import { useTheme } from '../lib/theme';
import { changeColor, kindColor, KINDS } from './palette';
import type { Matches } from './search';
import type { FlameMode, FlameView, FrameKind, Profile } from './types';
import { formatChange, formatValue } from './values';

const MODES: Choice<FlameMode>[] = [
  { value: 'time', label: 'Time order' },
  { value: 'merged', label: 'Merged' },
  { value: 'tree', label: 'Call tree' },
];

const HELP: [string, string][] = [
  ['Click, Enter', 'Zoom to a frame'],
  ['Esc', 'Zoom out fully'],
  ['Ctrl + wheel, + and −', 'Zoom by steps; then drag to pan'],
  ['Arrow keys', 'Move between frames'],
  ['Right click, full stop', 'The frame’s menu'],
  ['Search', 'Text, a regular expression, or file:text'],
  ['Enter in the search', 'Go to the next match, widest first'],
];

interface Props {
  profile: Profile;
  view: FlameView;
  matches: Matches | undefined;
  /** Absent if the profile has no native frames to hide. */
  phpOnly?: boolean;
  onPhpOnly: (phpOnly: boolean) => void;
  onChange: (changes: Partial<FlameView>) => void;
  onNextMatch: (step: number) => void;
  /** Absent while the whole graph is in view. */
  onResetZoom?: () => void;
}

function matchedShare(profile: Profile, matches: Matches): string {
  if (matches.value + matches.base === 0) return 'No match';
  const amount = profile.base
    ? formatChange(profile, matches)
    : formatValue(profile.unit, matches.value);
  return `${formatPercent(matches.value / profile.value)} matched (${amount})`;
}

export function Toolbar({ profile, view, matches, phpOnly, onChange, ...on }: Props) {
  return (
    <div class="row wrap">
      <Segmented
        label="View"
        value={view.mode}
        options={MODES.filter(({ value }) => value !== 'time' || profile.timeline)}
        onChange={(mode) => onChange(mode === 'time' ? { mode, reverse: false } : { mode })}
      />
      <Button
        small
        pressed={view.reverse}
        title="Merge from the innermost frame, to see where the cost is spent and who calls it"
        onClick={() =>
          onChange({ reverse: !view.reverse, mode: view.mode === 'time' ? 'merged' : view.mode })
        }
      >
        Reverse
      </Button>
      {phpOnly !== undefined && (
        <Button
          small
          pressed={phpOnly}
          title="Hide native frames, and charge their cost to the PHP that called them"
          onClick={() => on.onPhpOnly(!phpOnly)}
        >
          PHP only
        </Button>
      )}
      {view.mode !== 'tree' && (
        <>
          <Button
            small
            title="Draw the graph the other way up"
            pressed={view.flip}
            onClick={() => onChange({ flip: !view.flip })}
          >
            Flip
          </Button>
          <Button small disabled={!on.onResetZoom} onClick={on.onResetZoom}>
            Reset zoom
          </Button>
        </>
      )}
      <div class="row flame-find">
        <output class="flame-matched small nowrap">
          {matches && matchedShare(profile, matches)}
        </output>
        <input
          class="input flame-search"
          type="search"
          aria-label="Search frames"
          placeholder="Search frames"
          spellcheck={false}
          value={view.search}
          onInput={({ currentTarget }) => onChange({ search: currentTarget.value })}
          onKeyDown={({ key, shiftKey }) => {
            if (key === 'Enter') on.onNextMatch(shiftKey ? -1 : 1);
          }}
        />
        <Popover button={{ variant: 'ghost', small: true, icon: 'help', title: 'Using the graph' }}>
          {() => <Properties items={HELP} />}
        </Popover>
      </div>
    </div>
  );
}

export function Legend({ profile }: { profile: Profile }) {
  const theme = useTheme();
  const kinds: FrameKind[] = ['php', 'builtin', 'native', 'kernel'];
  const [more, less] = profile.unit === 'ns' ? ['Slower', 'Faster'] : ['More', 'Less'];
  const entries = profile.base
    ? [
        [more, changeColor(theme, 1)],
        ['Unchanged', changeColor(theme, 0)],
        [less, changeColor(theme, -1)],
      ]
    : kinds
        .filter((kind) => profile.frames.some((frame) => frame.kind === kind))
        .map((kind) => [KINDS[kind].label, kindColor(theme, kind)]);
  return (
    <span class="flame-legend row muted small">
      {entries.map(([label, background]) => (
        <span key={label} class="row nowrap">
          <i class="flame-swatch" style={{ background }} />
          {label}
        </span>
      ))}
    </span>
  );
}
