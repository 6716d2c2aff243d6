/* SPDX-License-Identifier: Apache-2.0 */
import type { Suggestion, Suggestions } from '../../components/Combobox';
import { getJson } from '../../lib/api';
import { formatCount } from '../../lib/format';

interface Match {
  /** What choosing it adds to the query. */
  expansion: string;
  label: string;
  kind: string;
}

interface Completions {
  /** What every match adds. */
  expansion: string;
  matches: Match[];
  total: number;
}

const TARGETS = ['function', 'method', 'hook', 'request'];

function suggestion(query: string, { expansion, label, kind }: Match): Suggestion {
  const joined = query + expansion;
  // Matching ignores case; the result has the name as it was declared.
  const named = joined.toLowerCase().endsWith(label.toLowerCase());
  const text = named ? joined.slice(0, -label.length) + label : joined;
  return { label, detail: kind, text, complete: TARGETS.includes(kind) && !text.endsWith(':') };
}

export async function suggestQueries(
  query: string,
  _caret: number,
  signal: AbortSignal,
): Promise<Suggestions> {
  const { expansion, matches, total } = await getJson<Completions>(
    'api/funs',
    { query },
    { signal },
  );
  const problem = matches.find(({ kind }) => kind === 'error');
  if (problem) return { items: [], hint: problem.label };

  const more = total - matches.length;
  const shared = expansion !== '' && matches.length > 1;
  return {
    items: matches.map((match) => suggestion(query, match)),
    common: shared ? { label: expansion, text: query + expansion } : undefined,
    hint: more > 0 ? `${formatCount(more)} more; keep typing` : undefined,
  };
}
