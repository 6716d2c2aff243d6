/* SPDX-License-Identifier: Apache-2.0 */
/** What stands for a value that is missing. */
export const NONE = '–';

type Value = number | null | undefined;

function threeDigits(value: number): string {
  return String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

/** "850 µs", "12.3 ms", "1.5 s", "4.2 min". */
export function formatMs(ms: Value): string {
  if (ms == null) return NONE;
  const size = Math.abs(ms);
  if (size === 0) return '0';
  if (size < 0.9995) return `${threeDigits(ms * 1000)} µs`;
  if (size < 999.5) return `${threeDigits(ms)} ms`;
  if (size < 120_000) return `${threeDigits(ms / 1000)} s`;
  if (size < 7_200_000) return `${threeDigits(ms / 60_000)} min`;
  return `${threeDigits(ms / 3_600_000)} h`;
}

export function formatUs(us: Value): string {
  return formatMs(us == null ? us : us / 1000);
}

export function formatBytes(bytes: Value): string {
  if (bytes == null) return NONE;
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.abs(bytes) || 1) / 10), units.length - 1);
  return `${threeDigits(bytes / 1024 ** Math.max(power, 0))} ${units[power] ?? 'B'}`;
}

/** Bytes with their sign, as "+12 KiB". */
export function formatGrowth(bytes: Value): string {
  return (bytes && bytes > 0 ? '+' : '') + formatBytes(bytes);
}

const exact = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat('en-US', {
  notation: 'compact',
  maximumSignificantDigits: 3,
});

/** "12,345", or "0.25" for a small fraction. */
export function formatCount(count: Value): string {
  if (count == null) return NONE;
  return (Math.abs(count) < 100 ? exact : whole).format(count);
}

/** "12.3K", where room is short. */
export function formatCompact(count: Value): string {
  return count == null ? NONE : compact.format(count);
}

/** A share from 0 to 1 as "12.3%". */
export function formatPercent(share: Value): string {
  if (share == null || !Number.isFinite(share)) return NONE;
  if (share > 0 && share < 0.001) return '<0.1%';
  return `${Number((share * 100).toFixed(1))}%`;
}

/** "1 query", "2 queries". */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

export const BROWSER_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

function timeFormats(timeZone: string) {
  return {
    timeZone,
    clock: new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium', timeZone }),
    day: new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric', timeZone }),
    // Swedish writes dates as ISO 8601 does.
    date: new Intl.DateTimeFormat('sv-SE', { dateStyle: 'short', timeZone }),
  };
}

let formats = timeFormats(BROWSER_ZONE);

/** The zone in which every time on the page is shown. */
export function displayZone(): string {
  return formats.timeZone;
}

/** A zone that the browser does not know leaves times in the browser's own. */
export function setDisplayZone(zone: string): void {
  try {
    if (zone !== formats.timeZone) formats = timeFormats(zone);
  } catch {
    formats = timeFormats(BROWSER_ZONE);
  }
}

/** Unix seconds as "14:05:09". */
export function formatClock(seconds: number): string {
  return formats.clock.format(seconds * 1000);
}

/** Unix seconds as "Mar 30". */
export function formatDay(seconds: number): string {
  return formats.day.format(seconds * 1000);
}

/** Unix seconds as "2026-03-30". */
export function formatDate(seconds: number): string {
  return formats.date.format(seconds * 1000);
}

/** Unix seconds as "14:05:09" today, and as "Mar 30 14:05:09" on other days. */
export function formatTime(seconds: Value): string {
  if (seconds == null) return NONE;
  const today = formatDate(seconds) === formatDate(Date.now() / 1000);
  return today ? formatClock(seconds) : `${formatDay(seconds)} ${formatClock(seconds)}`;
}

/** Unix seconds as "just now" or "5 min ago". */
export function formatAgo(seconds: number): string {
  const age = Date.now() / 1000 - seconds;
  if (age < 5) return 'just now';
  if (age < 60) return `${Math.floor(age)} s ago`;
  if (age < 3600) return `${Math.floor(age / 60)} min ago`;
  if (age < 86_400) return `${Math.floor(age / 3600)} h ago`;
  return `${plural(Math.floor(age / 86_400), 'day')} ago`;
}
