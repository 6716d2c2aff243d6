/* SPDX-License-Identifier: Apache-2.0 */
import type { Params } from '../../lib/params';
import { href, type Route } from '../../lib/router';
import type { Labels } from './model';

/** One profile or aggregate by its id, or else all that have these labels in this time. */
export interface Selection {
  id: string;
  labels: Labels;
  after: string;
  before: string;
}

/** A page holds two selections: its own, and the baseline of a comparison. */
export type Side = '' | 'base_';

export const EVERYTHING: Selection = { id: '', labels: {}, after: '', before: '' };

function parseLabels(text = '{}'): Labels {
  try {
    const entries = Object.entries(JSON.parse(text) as object);
    return Object.fromEntries(entries.map(([key, value]) => [key, String(value)]));
  } catch {
    return {};
  }
}

export function readSelection(params: Route['params'], side: Side = ''): Selection {
  return {
    id: params[`${side}id`] ?? '',
    labels: parseLabels(params[`${side}labels`]),
    after: params[`${side}after`] ?? '',
    before: params[`${side}before`] ?? '',
  };
}

/** For the page's URL. */
export function selectionParams(selection: Partial<Selection>, side: Side = ''): Params {
  const { id, labels, after, before } = { ...EVERYTHING, ...selection };
  return {
    [`${side}id`]: id,
    [`${side}labels`]: Object.keys(labels).length > 0 && JSON.stringify(labels),
    [`${side}after`]: after,
    [`${side}before`]: before,
  };
}

/** For the API: an XhAggregatorGroup. */
export function groupOf({ id, labels, after, before }: Selection): string {
  return JSON.stringify(id ? { id } : { labels, start: after, end: before });
}

export function exploreLink(selection: Partial<Selection>, more?: Params): string {
  return href(['callgraphs', 'explore'], { ...selectionParams(selection), ...more });
}
