/* SPDX-License-Identifier: Apache-2.0 */
/** "https://example.com/a?b" as its origin and the rest. It never throws, unlike URL. */
export function splitUrl(url: string): { origin: string; path: string } {
  const origin = /^[a-z][a-z\d+.-]*:\/\/[^/?#]*/i.exec(url)?.[0] ?? '';
  return { origin, path: url.slice(origin.length) };
}

/** A request's path. The `url` of a job or a command is its name or its command line. */
export function shortName({ origin, url }: { origin: string; url: string }): string {
  return origin === 'job' ? url : splitUrl(url).path;
}
