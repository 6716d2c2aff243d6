/* SPDX-License-Identifier: Apache-2.0 */
import { allOf, equals } from '../../lib/filter';
import { formatMs } from '../../lib/format';
import type { Params } from '../../lib/params';
import type { Route } from '../../lib/router';
import { withSite, type Scope } from '../../search/scope';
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

/** The parameters of /api/flamegraph, and names for its two sides. */
export interface Comparison {
  params: Params;
  names?: { current: string; base: string };
}

/** The duration in milliseconds from which a request is slow; by default, the slowest 5% are. */
export function slowFrom({ slow }: Route['params'], window: Overview): number {
  return Number(slow) > 0 ? Number(slow) : Math.floor((window.totals.p95_ms ?? 0) * 0.98);
}

function earlier(scope: Scope, { after, before }: Overview['range'], by: number, base: string) {
  const [from, to] = [Math.floor(after), Math.ceil(before)];
  return {
    params: {
      ...scope.params,
      after: from,
      before: to,
      base_after: from - by,
      base_before: to - by,
    },
    names: { current: 'this window', base },
  };
}

function split(scope: Scope, current: string, base: string): Params {
  const { filter } = scope.params;
  return { ...scope.params, filter: allOf(filter, current), base_filter: allOf(filter, base) };
}

function custom(scope: Scope, choices: Route['params']): Comparison {
  const { base_filter = scope.filter, base_after, base_before } = choices;

  return {
    params: {
      ...scope.params,
      // An empty parameter would be left out, and then take the value of its namesake.
      base_filter: withSite(base_filter, scope.site) || ' ',
      base_after,
      base_before,
    },
    names: { current: 'the filter above', base: 'its own filter or window' },
  };
}

/** @returns null while the user has yet to choose both labels */
export function compare(
  scope: Scope,
  choices: Route['params'],
  window: Overview,
): Comparison | null {
  const { range } = window;
  const { key, value, base_value } = choices;
  const slow = slowFrom(choices, window);
  switch (choices.compare) {
    case 'previous':
      return earlier(scope, range, Math.ceil(range.before - range.after), 'period before');
    case 'yesterday':
      return earlier(scope, range, DAY, 'yesterday');
    case 'week':
      return earlier(scope, range, 7 * DAY, 'last week');
    case 'fast':
      return {
        params: split(scope, `duration >= ${slow}ms`, `duration < ${slow}ms`),
        names: { current: `from ${formatMs(slow)}`, base: `under ${formatMs(slow)}` },
      };
    case 'label':
      if (!key || !value || !base_value) return null;
      return {
        params: split(scope, equals(key, value), equals(key, base_value)),
        names: { current: value, base: base_value },
      };
    case 'custom':
      return custom(scope, choices);
    default:
      return { params: scope.params };
  }
}
