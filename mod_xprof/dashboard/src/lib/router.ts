/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { queryString, type Params } from './params';
import { createSignal, useSignal } from './signal';

/** "#/traces/ab12?tab=database" is the view "traces", the path ["ab12"] and one parameter. */
export interface Route {
  view: string;
  path: string[];
  params: Record<string, string | undefined>;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function parse(hash: string): Route {
  const [, location = '', search = ''] = /^#?([^?]*)\??(.*)$/s.exec(hash) ?? [];
  const [view = '', ...path] = location.split('/').filter(Boolean).map(decode);
  return { view, path, params: Object.fromEntries(new URLSearchParams(search)) };
}

/** What one entry of the browser's history remembers besides its URL, until a reload. */
interface Entry {
  scrollY?: number;
  values: Map<string, unknown>;
}

const entries = new Map<number, Entry>();

/** The entry that the browser is on. An entry is known by a number in its history.state. */
function findEntry(): Entry {
  if (typeof history.state !== 'number') history.replaceState(Math.random(), '');
  const id = history.state as number;
  const found = entries.get(id) ?? { values: new Map() };
  entries.set(id, found);
  return found;
}

let entry = findEntry();
const current = createSignal(parse(location.hash));

function followLocation(): void {
  const next = findEntry();
  if (next !== entry) entry.scrollY = scrollY;
  entry = next;
  current.set(parse(location.hash));
}
addEventListener('hashchange', followLocation);

export const currentRoute = current.get;

export function currentEntry(): Entry {
  return entry;
}

/** Calls a listener with this route and with each later one, before any view is drawn for it. */
export function onRoute(listener: (route: Route) => void): void {
  listener(current.get());
  current.subscribe(() => listener(current.get()));
}

/** As useState, but Back and Forward bring the value back. For what is not worth sharing. */
export function useEntryState<T>(name: string, initial: T): [T, (value: T) => void] {
  const [, redraw] = useState({});
  const set = (value: T) => {
    entry.values.set(name, value);
    redraw({});
  };
  return [(entry.values.get(name) as T | undefined) ?? initial, set];
}

export function useRoute(): Route {
  return useSignal(current);
}

/** A link to a view: href('monitors', { seconds }) or href(['callgraphs', 'all']). */
export function href(path: string | string[], params?: Params): string {
  return `#/${[path].flat().map(encodeURIComponent).join('/')}${queryString(params)}`;
}

/** Follows a link made by href(). With replace, Back skips the page being left. */
export function navigate(link: string, { replace = false } = {}): void {
  if (link === location.hash) return;
  if (replace) history.replaceState(history.state, '', link);
  else history.pushState(null, '', link);
  followLocation();
}

/** A link to this page with some parameters changed; undefined or '' removes one. */
export function hrefWith(changes: Params): string {
  const { view, path, params } = current.get();
  return href([view, ...path], { ...params, ...changes });
}

export function setParams(changes: Params, options?: { replace?: boolean }): void {
  navigate(hrefWith(changes), options);
}
