/* SPDX-License-Identifier: Apache-2.0 */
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

const current = createSignal(parse(location.hash));
addEventListener('hashchange', () => current.set(parse(location.hash)));

export const currentRoute = current.get;

export function useRoute(): Route {
  return useSignal(current);
}

/** A link to a view: href('traces', { filter }) or href(['traces', id]). */
export function href(path: string | string[], params?: Params): string {
  return `#/${[path].flat().map(encodeURIComponent).join('/')}${queryString(params)}`;
}

/** Follows a link made by href(). With replace, Back skips the page being left. */
export function navigate(link: string, { replace = false } = {}): void {
  if (link === location.hash) return;
  history[replace ? 'replaceState' : 'pushState'](null, '', link);
  current.set(parse(link));
}

/** A link to this page with some parameters changed; undefined or '' removes one. */
export function hrefWith(changes: Params): string {
  const { view, path, params } = current.get();
  return href([view, ...path], { ...params, ...changes });
}

export function setParams(changes: Params, options?: { replace?: boolean }): void {
  navigate(hrefWith(changes), options);
}
