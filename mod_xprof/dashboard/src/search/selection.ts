/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The selection says which traces the user is looking at. It is read from the URL here and nowhere
 * else, and every link to a view of traces is made here, so that no link loses a part of it.
 */
import type { TimeSpan } from '../charts/Plot';
import { allOf } from '../lib/filter';
import { BROWSER_ZONE, setDisplayZone } from '../lib/format';
import type { Params } from '../lib/params';
import {
  currentRoute,
  href,
  hrefWith,
  navigate,
  onRoute,
  useRoute,
  type Route,
} from '../lib/router';

export interface Selection {
  filter: string;
  /** A virtual host, or empty for all. */
  site: string;
  /** "job" or "all"; empty for HTTP requests. */
  origin: string;
  /** Any text that the server reads as a time, or empty for no bound. */
  after: string;
  before: string;
  /** The zone in which times are read and shown; empty for the browser's own. */
  tz: string;
  sort: 'start' | 'duration';
}

export type Bounds = Pick<Selection, 'after' | 'before'>;

/** A window as the server resolved it, in Unix seconds; null is no bound. */
export interface Range {
  after: number | null;
  before: number | null;
}

export const LAST_HOUR = '1 hour ago';
/** In a URL, `after=all` means no bounds, since an absent `after` means the view's default. */
const ALL_TIME = 'all';

/**
 * The views that have the selection in their URLs, with the `after` of a URL that names no window.
 * Any other view leaves the selection as it was, except that Now chooses the site.
 */
const DEFAULT_AFTER = new Map([
  ['', LAST_HOUR],
  ['overview', LAST_HOUR],
  ['traces', ''],
  ['flamegraph', LAST_HOUR],
  ['jobs', '24 hours ago'],
]);
/** A view that has only the site in its URL. */
const NOW = 'now';

function parse(params: Route['params'], defaultAfter: string): Selection {
  const { filter = '', site = '', origin = '', before = '', tz = '' } = params;
  const after = params.after ?? (before ? '' : defaultAfter);
  const sort = params.sort === 'duration' ? 'duration' : 'start';
  return { filter, site, origin, after: after === ALL_TIME ? '' : after, before, tz, sort };
}

function urlParams(selection: Selection): Params {
  const { after, before, sort } = selection;
  return { ...selection, after: after || (!before && ALL_TIME), sort: sort !== 'start' && sort };
}

let current = parse({}, LAST_HOUR);
let isOfJobsView = false;
let beforeJobs = { origin: '', filter: '' };

onRoute(({ view, params }) => {
  const defaultAfter = DEFAULT_AFTER.get(view);
  if (defaultAfter !== undefined) {
    current = parse(params, defaultAfter);
    isOfJobsView = view === 'jobs';
  }
  if (view === NOW) current = { ...current, site: params.site ?? '' };
  if (view === 'jobs') current.origin = 'job';
  if (current.origin !== 'job') beforeJobs = { origin: current.origin, filter: current.filter };
  // Only the views of the selection say which zone they show.
  setDisplayZone((defaultAfter !== undefined && current.tz) || BROWSER_ZONE);
});

export function currentSelection(): Selection {
  return current;
}

export function useSelection(): Selection {
  useRoute();
  return current;
}

/** The parameters of any route that chooses traces. Only a search also takes `sort`. */
export function apiParams({ filter, site, origin, after, before, tz }: Selection): Params {
  return { filter, vhost: site, origin, after, before, tz: tz || BROWSER_ZONE };
}

/** The part of a selection that also meets a condition. */
export function narrowed(selection: Selection, condition: string): Selection {
  return { ...selection, filter: allOf(selection.filter, condition) };
}

/** A link to a view, with the current selection or a changed one. */
export function viewLink(view: string, changes?: Partial<Selection>, more?: Params): string {
  // Whoever goes from Jobs to the overview wants the requests' figures.
  const leavesJobs = isOfJobsView && ['', 'overview'].includes(view);
  const kept = leavesJobs ? { ...current, ...beforeJobs } : current;
  const selection = { ...kept, ...changes };
  const params = DEFAULT_AFTER.has(view) && urlParams(selection);
  return href(view, { site: view === NOW && selection.site, ...params, ...more });
}

/** The traces that another filter finds in the current window and site. */
export function searchLink(filter: string): string {
  return viewLink('traces', { filter });
}

/** One trace. Its URL keeps the selection and the list's page, for the way back. */
export function traceLink(id: string, more?: Params): string {
  const { cursor } = currentRoute().params;
  return href(['traces', id], { ...urlParams(current), cursor, ...more });
}

/** This page with a changed selection, from the first page of its results. */
export function linkWith(changes: Partial<Selection>, more?: Params): string {
  return hrefWith({ ...urlParams({ ...current, ...changes }), cursor: '', ...more });
}

export function select(changes: Partial<Selection>): void {
  navigate(linkWith(changes));
}

/** Narrows the view to a window that was dragged on a chart. */
export function zoomTo([from, to]: TimeSpan): void {
  select({ after: String(Math.floor(from)), before: String(Math.ceil(to)) });
}

/** The Unix seconds of a bound that is written as such. */
export function unixTime(bound: string): number | undefined {
  return /^@?\d{9,10}(\.\d+)?$/.test(bound) ? Number(bound.replace('@', '')) : undefined;
}

/** Bounds that mean this range in any zone and on any day. */
export function fixedBounds({ after, before }: Range): Bounds {
  const bound = (seconds: number | null) => (seconds === null ? '' : `@${seconds}`);
  return { after: bound(after), before: bound(before) };
}

/** Whether a bound, such as "yesterday 14:00", means another moment in another zone. */
export function dependsOnZone({ after, before }: Bounds): boolean {
  return [after, before].some((bound) => !/(^$|ago$|^now$)/.test(bound) && !unixTime(bound));
}

/** The `tz` to keep with new bounds, so that a shared link means the same to its reader. */
export function zoneFor(bounds: Bounds): string {
  return current.tz || (dependsOnZone(bounds) ? BROWSER_ZONE : '');
}
