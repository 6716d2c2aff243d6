/* SPDX-License-Identifier: Apache-2.0 */
import { equals } from '../../lib/filter';
import { formatMs } from '../../lib/format';
import type { Params } from '../../lib/params';
import type { Route } from '../../lib/router';
import { apiParams, narrowed, type Selection } from '../../search/selection';
import type { Overview } from '../overview/model';

const DAY = 86_400;

export const BASELINES = [
  { value: '', label: 'Nothing' },
  { value: 'previous', label: 'The period before' },
  { value: 'yesterday', label: 'The same time yesterday' },
  { value: 'week', label: 'The same time last week' },
  { value: 'fast', label: 'Slow against fast requests' },
  { value: 'label', label: 'One label against another' },
  { value: 'custom', label: 'Another filter or window' },
];

/** The traces on each side of a flame graph. A graph that is only merged has no baseline. */
export interface Comparison {
  selected: Side;
  base?: Side;
}

export interface Side {
  name: string;
  traces: Selection;
}

/** The parameters of /api/flamegraph and /api/differences. */
export function comparisonParams({ selected, base }: Comparison): Params {
  // An empty parameter would be left out, and then take the value of the selected side.
  const given = (name: 'filter' | 'after' | 'before') => base && (base.traces[name] || ' ');
  return {
    ...apiParams(selected.traces),
    base_filter: given('filter'),
    base_after: given('after'),
    base_before: given('before'),
  };
}

/** The duration in milliseconds from which a request is slow; by default, the slowest 5% are. */
export function slowFrom({ slow }: Route['params'], window: Overview): number {
  return Number(slow) > 0 ? Number(slow) : Math.floor((window.totals.p95_ms ?? 0) * 0.98);
}

/** @returns what the user has yet to choose, if the sides are not known */
export function compare(
  selection: Selection,
  choices: Route['params'],
  window: Overview,
): Comparison | 'labels' | 'start' {
  const side = (name: string, condition = '') => ({ name, traces: narrowed(selection, condition) });

  function earlier(name: string, seconds?: number) {
    if (window.range.after === null) return 'start';
    const [from, to] = [Math.floor(window.range.after), Math.ceil(window.range.before)];
    const moved = (by: number) => ({
      ...selection,
      after: String(from - by),
      before: String(to - by),
    });
    return {
      selected: { name: 'this window', traces: moved(0) },
      base: { name, traces: moved(seconds ?? to - from) },
    };
  }

  switch (choices.compare) {
    case 'previous':
      return earlier('period before');
    case 'yesterday':
      return earlier('yesterday', DAY);
    case 'week':
      return earlier('last week', 7 * DAY);
    case 'fast': {
      const slow = slowFrom(choices, window);
      return {
        selected: side(`from ${formatMs(slow)}`, `duration >= ${slow}ms`),
        base: side(`under ${formatMs(slow)}`, `duration < ${slow}ms`),
      };
    }
    case 'label': {
      const { key, value, base_value } = choices;
      if (!key || !value || !base_value) return 'labels';
      return {
        selected: side(value, equals(key, value)),
        base: side(base_value, equals(key, base_value)),
      };
    }
    case 'custom':
      return {
        selected: side('the filter above'),
        base: { name: 'its own filter or window', traces: customBaseline(selection, choices) },
      };
    default:
      return { selected: side('') };
  }
}

/** The selection, but with the filter or the window that the user gave the baseline. */
export function customBaseline(selection: Selection, choices: Route['params']): Selection {
  const { base_filter = selection.filter, base_after = '', base_before = '' } = choices;
  const bounds = (base_after || base_before) && { after: base_after, before: base_before };
  return { ...selection, filter: base_filter.trim(), ...bounds };
}
