/* SPDX-License-Identifier: Apache-2.0 */
import { formatBytes, formatCount, formatMs } from '../lib/format';
import type { Frame, Profile, Unit } from './types';

export function formatValue(unit: Unit, value: number): string {
  if (unit === 'ns') return formatMs(value / 1e6);
  return unit === 'bytes' ? formatBytes(value) : formatCount(value);
}

/** A comparison's figures are per request. */
export function formatPerRequest({ unit, requests, base }: Profile, value: number): string {
  return formatValue(unit, value / (requests || base?.requests || 1));
}

export function formatChange(profile: Profile, { value, base }: { value: number; base: number }) {
  const change = Math.round(value - base);
  const sign = change > 0 ? '+' : change < 0 ? '−' : '';
  return sign + formatPerRequest(profile, Math.abs(change));
}

export function formatPlace({ file, line }: Frame): string {
  return file && line ? `${file}:${line}` : file;
}
