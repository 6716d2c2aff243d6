/* SPDX-License-Identifier: Apache-2.0 */
import type { Suggestion, Suggestions } from '../components/Combobox';
import { getJson } from '../lib/api';
import { quote } from '../lib/filter';

/** A key of the filter language. */
export interface FilterField {
  name: string;
  type: 'boolean' | 'number' | 'time' | 'size' | 'string';
  help: string;
  example: string;
}

export const FIELDS_ROUTE = 'api/traces/fields';

export interface FieldList {
  fields: FilterField[];
}

export interface FieldValues {
  values: { value: string; count: number }[];
}

const STRING_OPERATORS = ['=', '!=', 'contains', 'beginswith', 'endswith'];
const NUMBER_OPERATORS = ['>', '>=', '<', '<=', '=', '!='];

const CLOSED_STRING = /"(?:[^"\\]|\\.)*"/g;
const VALUE =
  /([\w.-]+)\s*(?:[!<>]?=|[<>]|\s(?:contains|beginswith|endswith)\s)\s*("[^"]*|[^\s")]*)$/i;
const OPERATOR = /([\w.-]+)\s+([a-z]*)$/i;
const KEY = /(?:^|[\s(!])([\w.-]*)$/;

/** What could replace the `typed` characters before the caret. */
interface Candidates {
  typed: string;
  items: { insert: string; detail?: string; complete?: boolean }[];
}

async function valuesFor(field: FilterField | undefined, typed: string, signal: AbortSignal) {
  if (field?.type !== 'string') return { typed, items: [] };
  const params = { key: field.name, prefix: typed.replace(/^"/, '') };
  const { values } = await getJson<FieldValues>('api/traces/values', params, { signal });
  return { typed, items: values.map(({ value }) => ({ insert: quote(value), complete: true })) };
}

function operatorsFor(field: FilterField, typed: string): Candidates {
  const operators = field.type === 'string' ? STRING_OPERATORS : NUMBER_OPERATORS;
  const matching = operators.filter((operator) => operator.startsWith(typed.toLowerCase()));
  return { typed, items: matching.map((operator) => ({ insert: `${operator} ` })) };
}

function keysFor(fields: FilterField[], typed: string): Candidates {
  const position = ({ name }: FilterField) => name.toLowerCase().indexOf(typed.toLowerCase());
  const items = fields
    .filter((field) => position(field) >= 0)
    .sort((a, b) => position(a) - position(b))
    .map(({ name, type, help }) => {
      const complete = type === 'boolean';
      return { insert: complete || name.endsWith('.') ? name : `${name} `, detail: help, complete };
    });
  return { typed, items };
}

async function candidates(fields: FilterField[], head: string, signal: AbortSignal) {
  const named = (key?: string) =>
    fields.find(({ name }) => name.toLowerCase() === key?.toLowerCase());
  // Finished strings are blanked, so that nothing inside them looks like syntax.
  const syntax = head.replace(CLOSED_STRING, '\0');
  if (syntax.endsWith('\0')) return null;

  const value = VALUE.exec(syntax);
  if (value) return valuesFor(named(value[1]), value[2] ?? '', signal);
  const operator = OPERATOR.exec(syntax);
  const field = named(operator?.[1]);
  if (field && field.type !== 'boolean') return operatorsFor(field, operator?.[2] ?? '');
  const key = syntax.includes('"') ? null : KEY.exec(syntax);
  return key && keysFor(fields, key[1] ?? '');
}

/** The text after the caret, less the rest of a string that a completed value replaces. */
function tailAfter(typed: string, tail: string): string {
  const closesString = typed.startsWith('"') && tail.replace(CLOSED_STRING, '').includes('"');
  return closesString ? tail.replace(/^(?:[^"\\]|\\.)*"/, '') : tail;
}

/** Completes the key, operator or value at the caret. `known` is empty until the keys arrive. */
export async function suggestFilters(
  known: FilterField[],
  text: string,
  caret: number,
  signal: AbortSignal,
): Promise<Suggestions> {
  const { fields } = known.length
    ? { fields: known }
    : await getJson<FieldList>(FIELDS_ROUTE, {}, { signal });
  const found: Candidates | null = await candidates(fields, text.slice(0, caret), signal);
  if (!found) return { items: [] };
  const head = text.slice(0, caret - found.typed.length);
  const items = found.items.map(({ insert, detail, complete }): Suggestion => ({
    label: insert.trim(),
    text: head + insert + tailAfter(found.typed, text.slice(caret)),
    caret: head.length + insert.length,
    detail,
    complete,
  }));
  return { items };
}
