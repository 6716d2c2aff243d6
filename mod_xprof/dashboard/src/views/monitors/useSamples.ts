/* SPDX-License-Identifier: Apache-2.0 */
import { getJson } from '../../lib/api';
import { useLoader } from '../../lib/useApi';
import { mfaParams, type Monitor } from './model';

/** As much as the server keeps. */
const HISTORY_SECONDS = 600;

/** A monitor's history, oldest first. Each poll asks only for the seconds that are new. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- It types the reply.
export function useSamples<Sample extends { time: number }>(monitor: Monitor, polling: boolean) {
  async function load(signal: AbortSignal, known: Sample[] = []) {
    const params = { ...mfaParams(monitor.mfa), last_ts: known.at(-1)?.time ?? 0, buckets: 1 };
    const fresh = await getJson<Sample[]>('api/data', params, { signal });
    if (fresh.length === 0) return known;
    fresh.sort((a, b) => a.time - b.time);
    const oldest = (fresh.at(-1)?.time ?? 0) - HISTORY_SECONDS;
    return [...known, ...fresh].filter(({ time }) => time > oldest);
  }
  const schedule = { refreshMs: 1000, paused: !polling };
  const { data: samples = [], error } = useLoader(monitor.query, load, schedule);

  // The health banner reports a lost connection, and a 404 leaves the list at its next poll.
  return {
    samples,
    error: error && error.status !== 0 && error.status !== 404 ? error : undefined,
  };
}

/** The last `seconds` of a history, by the server's clock. */
export function recent<Sample extends { time: number }>(samples: Sample[], seconds: number) {
  const end = samples.at(-1)?.time ?? Math.floor(Date.now() / 1000);
  const span = [end - seconds, end] as const;
  return { span, shown: samples.filter(({ time }) => time > span[0]) };
}
