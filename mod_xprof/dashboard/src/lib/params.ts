/* SPDX-License-Identifier: Apache-2.0 */
export type Params = Record<string, string | number | boolean | null | undefined>;

/** "?a=1&b=2", or "" if nothing is left once empty, false and missing values are dropped. */
export function queryString(params: Params = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value != null && value !== '' && value !== false) search.set(name, String(value));
  }
  const text = search.toString();
  return text && `?${text}`;
}
