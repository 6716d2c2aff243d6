/* SPDX-License-Identifier: Apache-2.0 */
/* Builds expressions in the filter language of traces. */

export function quote(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}

export function equals(keyword: string, text: string): string {
  return `${keyword} = ${quote(text)}`;
}

/** The conjunction of the expressions that are not empty. */
export function allOf(...expressions: (string | undefined)[]): string {
  const parts = [...new Set(expressions.map((part) => part?.trim() ?? '').filter(Boolean))];
  if (parts.length < 2) return parts.join('');
  return parts.map((part) => (/\bor\b/i.test(part) ? `(${part})` : part)).join(' AND ');
}
