/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { Button } from '../components/Button';
import { Properties } from '../components/Stat';
import { formatCount, formatPercent } from '../lib/format';
import type { Box } from './boxes';
import { KINDS } from './palette';
import type { FrameAction, Profile } from './types';
import { formatChange, formatPerRequest, formatPlace, formatValue } from './values';

export interface Point {
  x: number;
  y: number;
}

/** What the graph shows, as far as its figures depend on it. */
export interface Reading {
  profile: Profile;
  timed: boolean;
  reverse: boolean;
}

function share(profile: Profile, value: number): string {
  return `${formatValue(profile.unit, value)} (${formatPercent(value / profile.value)})`;
}

function relativeChange({ value, base }: Box): string {
  if (base === 0) return 'new';
  return value === 0 ? 'gone' : formatPercent(Math.abs(value - base) / base);
}

function figures({ profile, timed, reverse }: Reading, box: Box): [string, string][] {
  if (profile.base) {
    return [
      ['Change', `${formatChange(profile, box)} (${relativeChange(box)})`],
      ['Baseline', formatPerRequest(profile, box.base)],
      ['Now', formatPerRequest(profile, box.value)],
    ];
  }
  const items: [string, string][] = [['Total', share(profile, box.value)]];
  if (!reverse) items.push(['Self', share(profile, box.self)]);
  if (timed) items.push(['Start', formatValue('ns', box.start)]);
  if (profile.requests > 1) items.push(['Per request', formatPerRequest(profile, box.value)]);
  return [...items, ['Samples', formatCount(box.samples)]];
}

/** Beside a point of the window, on whichever side has room. */
function useFloating(at: Point, gap: number) {
  const panel = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!panel.current) return;
    const { offsetWidth, offsetHeight, style } = panel.current;
    const { clientWidth, clientHeight } = document.documentElement;
    const fitsBelow = at.y + gap + offsetHeight < clientHeight;
    style.left = `${Math.max(Math.min(at.x + gap, clientWidth - offsetWidth - 8), 0)}px`;
    style.top = `${Math.max(fitsBelow ? at.y + gap : at.y - gap - offsetHeight, 0)}px`;
  });
  return panel;
}

export function Tooltip({ reading, box, at }: { reading: Reading; box: Box; at: Point }) {
  const { profile } = reading;
  return (
    <div class="flame-panel flame-tooltip" role="tooltip" ref={useFloating(at, 14)}>
      <strong class="mono break">{box.frame.name}</strong>
      {box.parent && (
        <div class="muted break">{formatPlace(box.frame) || KINDS[box.frame.kind].label}</div>
      )}
      <Properties items={figures(reading, box)} />
      {profile.base && profile.requests > 0 && <div class="muted">Averages per request</div>}
    </div>
  );
}

interface SelectionProps {
  reading: Reading;
  box: Box | undefined;
  actions: FrameAction[];
  /** Shown while nothing is selected. */
  children: ComponentChildren;
}

/** The selected frame and where it leads. Screen readers follow the keyboard through this. */
export function Selection({ reading, box, actions, children }: SelectionProps) {
  return (
    <div class="flame-selection row">
      <div class="row grow" role="status">
        {!box && <span class="muted small truncate">Click a frame for its details.</span>}
        {box && (
          <>
            <strong class="mono truncate">{box.frame.name}</strong>
            <span class="nowrap">{figures(reading, box)[0]?.[1]}</span>
            <span class="flame-place muted truncate" title={formatPlace(box.frame)}>
              <bdi>{formatPlace(box.frame)}</bdi>
            </span>
          </>
        )}
      </div>
      {box
        ? actions.map(({ label, href, run }) => (
            <Button key={label} small href={href} onClick={run}>
              {label}
            </Button>
          ))
        : children}
    </div>
  );
}

interface MenuProps {
  title: string;
  at: Point;
  actions: FrameAction[];
  onClose: () => void;
}

export function FrameMenu({ title, at, actions, onClose }: MenuProps) {
  const panel = useFloating(at, 2);
  const entries = () => [...(panel.current?.querySelectorAll<HTMLElement>('a, button') ?? [])];

  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current?.querySelector<HTMLElement>('a, button')?.focus({ preventScroll: true });
    return () => {
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, [panel]);

  useEffect(() => {
    const closeIfOutside = (event: Event) => {
      if (!panel.current?.contains(event.target as Node)) onClose();
    };
    document.addEventListener('pointerdown', closeIfOutside);
    return () => document.removeEventListener('pointerdown', closeIfOutside);
  }, [panel, onClose]);

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === 'Escape' || event.key === 'Tab') onClose();
    else if (step) {
      const all = entries();
      all.at((all.indexOf(event.target as HTMLElement) + step) % all.length)?.focus();
    } else return;
    event.preventDefault();
  }

  return (
    <div class="flame-panel flame-menu" role="menu" ref={panel} onKeyDown={onKeyDown}>
      <div class="mono muted truncate">{title}</div>
      {actions.map(({ label, href, run }) => {
        const onClick = () => {
          onClose();
          run?.();
        };
        return href === undefined ? (
          <button key={label} type="button" role="menuitem" onClick={onClick}>
            {label}
          </button>
        ) : (
          <a key={label} role="menuitem" href={href} onClick={onClick}>
            {label}
          </a>
        );
      })}
    </div>
  );
}
