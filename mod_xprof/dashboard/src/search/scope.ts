/* SPDX-License-Identifier: Apache-2.0 */
import type { TimeSpan } from '../charts/Plot';
import { allOf, equals } from '../lib/filter';
import { href, setParams, useRoute } from '../lib/router';

/** A window as the server resolved it, in Unix seconds; null is no bound. */
export interface Range {
  after: number | null;
  before: number | null;
}

/** Which traces a view is about, as its URL says. */
export interface Scope {
  filter: string;
  site: string;
  after: string;
  before: string;
  /** The same, as the parameters of a route. */
  params: { filter: string; after: string; before: string; tz: string };
  /** The traces that an expression selects in this window. It replaces the filter and the site. */
  tracesLink: (expression: string) => string;
}

export const LAST_HOUR = '1 hour ago';
export const BROWSER_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function withSite(filter: string, site: string): string {
  return allOf(filter, site && equals('vhost', site));
}

/** defaultAfter applies when the URL has neither bound. */
export function useScope(defaultAfter = ''): Scope {
  const { params } = useRoute();
  const { filter = '', site = '', before = '', tz } = params;
  const after = params.after ?? (before ? '' : defaultAfter);
  return {
    filter,
    site,
    after,
    before,
    params: { filter: withSite(filter, site), after, before, tz: tz ?? BROWSER_ZONE },
    tracesLink: (expression) => href('traces', { filter: expression, after, before, tz }),
  };
}

/** Narrows the view to a window that was dragged on a chart. */
export function zoomTo([from, to]: TimeSpan): void {
  setParams({ after: Math.floor(from), before: Math.ceil(to), tz: '', cursor: '' });
}
