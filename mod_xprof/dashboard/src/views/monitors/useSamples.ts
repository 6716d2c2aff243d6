/* SPDX-License-Identifier: Apache-2.0 */
import type { TimeSpan } from '../../charts/Plot';
import { getJson } from '../../lib/api';
import { useLoader } from '../../lib/useApi';
import { mfaParams, type Monitor, type Second } from './model';

/** As much as the server keeps. */
const HISTORY_SECONDS = 600;

/** A monitor's history, oldest first. Each poll asks only for the seconds that are new. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- It types the reply.
export function useSamples<Sample extends Second>(monitor: Monitor, polling: boolean) {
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

function pausesIn(samples: Second[]): TimeSpan[] {
  const pauses: [number, number][] = [];
  for (const { time } of samples.filter(({ paused }) => paused)) {
    const last = pauses.at(-1);
    if (last?.[1] === time - 1) last[1] = time;
    else pauses.push([time - 1, time]);
  }
  return pauses;
}

/** The last `seconds` of a history, by the server's clock. */
export function recent<Sample extends Second>(samples: Sample[], seconds: number) {
  const end = samples.at(-1)?.time ?? Math.floor(Date.now() / 1000);
  const span = [end - seconds, end] as const;
  const shown = samples.filter(({ time }) => time > span[0]);
  return { span, shown, pauses: pausesIn(shown) };
}
