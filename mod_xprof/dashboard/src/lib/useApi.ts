/* SPDX-License-Identifier: Apache-2.0 */
/* Every view loads its data with these hooks, and shows it with <Loaded>. */
import { useCallback, useEffect, useRef, useState } from 'preact/hooks';
import { asApiError, getJson, outage, type ApiError, type RequestOptions } from './api';
import { queryString, type Params } from './params';

export interface Resource<T> {
  /** While new parameters load, or a refresh fails, this is still the last reply. */
  data: T | undefined;
  /** When the data arrived, in Unix seconds by the browser's clock. */
  loadedAt: number | undefined;
  error: ApiError | undefined;
  loading: boolean;
  reload: () => void;
}

export interface Schedule<T> {
  /** The pause from one reply to the next request. Without one, the data is loaded once. */
  refreshMs?: number | ((data: T | undefined, error: ApiError | undefined) => number | undefined);
  /** Keeps the data, and asks for no more. */
  paused?: boolean;
}

interface Outcome<T> {
  key: string;
  reloads: number;
  data?: T;
  loadedAt?: number;
  error?: ApiError;
}

/** The pause after a failure doubles, so that an open tab does not add to a server's trouble. */
const RETRY_MS = { first: 2000, longest: 60_000 };

function pauseAfter<T>({ data, error }: Outcome<T>, failures: number, { refreshMs }: Schedule<T>) {
  const usual = typeof refreshMs === 'function' ? refreshMs(data, error) : refreshMs;
  if (!error?.mayPass) return usual;
  // A server that does not answer does no work for the request either.
  if (error.status === 0 && usual) return usual;
  return Math.min(RETRY_MS.first * 2 ** (failures - 1), RETRY_MS.longest);
}

/** Resolves after the pause, or as soon as an outage ends, but never while the tab is hidden. */
async function wait(ms: number, signal: AbortSignal): Promise<void> {
  let unsubscribe: (() => void) | undefined;
  await new Promise<void>((resume) => {
    setTimeout(resume, ms);
    unsubscribe = outage.subscribe(() => outage.get() ?? resume());
  });
  unsubscribe?.();
  if (!document.hidden) return;
  await new Promise((resume) =>
    document.addEventListener('visibilitychange', resume, { once: true, signal }),
  );
}

/**
 * Loads whenever the key changes, and again after a failure that may pass. A null key loads
 * nothing. `load` is given the last data of the same key, so that it can ask only for what is new.
 */
export function useLoader<T>(
  key: string | null,
  load: (signal: AbortSignal, last: T | undefined) => Promise<T>,
  schedule: Schedule<T> = {},
): Resource<T> {
  const [outcome, setOutcome] = useState<Outcome<T> | undefined>(undefined);
  const [reloads, setReloads] = useState(0);
  const latest = useRef({ load, schedule, outcome });
  latest.current = { load, schedule, outcome };
  const { paused } = schedule;

  useEffect(() => {
    if (key === null || paused) return;
    const controller = new AbortController();
    const { signal } = controller;
    const before = latest.current.outcome;
    let last: Outcome<T> = { ...(before?.key === key && before), key, reloads };

    async function run(failures: number) {
      const change = await latest.current.load(signal, last.data).then(
        (data) => ({ data, loadedAt: Date.now() / 1000, error: undefined }),
        (error: unknown) => ({ error: asApiError(error) }),
      );
      if (signal.aborted) return;
      setOutcome((last = { ...last, ...change }));
      const failed = last.error ? failures + 1 : 0;
      const pauseMs = pauseAfter(last, failed, latest.current.schedule);
      if (pauseMs)
        void wait(pauseMs, signal).then(() => (signal.aborted ? undefined : run(failed)));
    }
    void run(0);
    return () => controller.abort();
  }, [key, reloads, paused]);

  const current = outcome?.key === key && outcome.reloads === reloads;
  return {
    data: key === null ? undefined : outcome?.data,
    loadedAt: key === null ? undefined : outcome?.loadedAt,
    error: current ? outcome.error : undefined,
    loading: key !== null && !paused && !current,
    reload: useCallback(() => setReloads((count) => count + 1), []),
  };
}

/** The JSON of a GET route, loaded again when the parameters change. A null path loads nothing. */
export function useApi<T>(
  path: string | null,
  params?: Params,
  options: Schedule<T> & Pick<RequestOptions, 'timeLimitMs' | 'urgent'> = {},
): Resource<T> {
  const { timeLimitMs, urgent } = options;
  const loadedPath = useRef(path);
  const resource = useLoader(
    path === null ? null : path + queryString(params),
    (signal) => getJson<T>(path ?? '', params, { signal, timeLimitMs, urgent }),
    options,
  );
  if (!resource.loading) loadedPath.current = path;
  // The last reply may stand in while other parameters load, but not for another route.
  return loadedPath.current === path
    ? resource
    : { ...resource, data: undefined, loadedAt: undefined };
}
