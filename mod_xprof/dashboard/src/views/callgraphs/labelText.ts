/* SPDX-License-Identifier: Apache-2.0 */
/* Labels as people type them: app=shop release=2.1, or app=shop, note="before, and after". */
import { ApiError } from '../../lib/api';
import type { Labels } from './model';

/** A value ends at a comma or before the next name, unless it is in double quotes. */
const LABEL = /^([^,=]+?)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^,]+?))\s*(?:,|$|\s(?=[^\s,=]+=))[\s,]*/;

export function parseLabels(text: string): Labels {
  const entries: [string, string][] = [];
  for (let rest = text.trim(); rest;) {
    const [whole, name, quoted, plain] = LABEL.exec(rest) ?? [];
    if (!whole || !name) {
      throw new ApiError(`Write the label “${rest.split(',')[0] ?? ''}” as name=value.`, 0);
    }
    entries.push([name, plain ?? quoted?.replace(/\\(.)/g, '$1') ?? '']);
    rest = rest.slice(whole.length);
  }
  return Object.fromEntries(entries);
}

export function formatLabels(labels: Labels): string {
  const quote = (value: string) =>
    /^[^\s,"]+$/.test(value) ? value : `"${value.replace(/["\\]/g, '\\$&')}"`;
  return Object.entries(labels)
    .map(([name, value]) => `${name}=${quote(value)}`)
    .join(', ');
}
