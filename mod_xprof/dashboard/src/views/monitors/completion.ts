/* SPDX-License-Identifier: Apache-2.0 */
import type { Suggestions } from '../../components/Combobox';
import { getJson } from '../../lib/api';

interface Completions {
  /** What every match adds to the query. */
  expansion: string;
  matches: { expansion: string; label: string }[];
}

/** A class, namespace or module, which needs more after it. */
const UNFINISHED = /[:\\\s=,]$/;

export async function suggestQueries(
  query: string,
  _caret: number,
  signal: AbortSignal,
): Promise<Suggestions> {
  const { expansion, matches } = await getJson<Completions>('api/funs', { query }, signal);
  const items = matches.map(({ label, expansion }) => {
    const text = query + expansion;
    return { label, text, complete: !UNFINISHED.test(text) };
  });
  const shared = expansion !== '' && items.length > 1;
  return { items, common: shared ? { label: expansion, text: query + expansion } : undefined };
}
