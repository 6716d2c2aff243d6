/* SPDX-License-Identifier: Apache-2.0 */
/** "https://example.com/a?b" as its origin and the rest. It never throws, unlike URL. */
export function splitUrl(url: string): { origin: string; path: string } {
  const origin = /^[a-z][a-z\d+.-]*:\/\/[^/?#]*/i.exec(url)?.[0] ?? '';
  return { origin, path: url.slice(origin.length) };
}
