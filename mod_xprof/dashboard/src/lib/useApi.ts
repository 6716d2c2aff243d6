/* SPDX-License-Identifier: Apache-2.0 */
import { useCallback, useState } from 'preact/hooks';
import { asApiError, getJson, type ApiError } from './api';
import { queryString, type Params } from './params';
import { usePolling } from './usePolling';

export interface Resource<T> {
  /** While new parameters load, or a refresh fails, this is still the last reply. */
  data: T | undefined;
  error: ApiError | undefined;
  loading: boolean;
  reload: () => void;
}

interface Outcome<T> {
  path: string;
  url: string;
  key: string;
  data?: T;
  error?: ApiError;
}

/** The JSON of a GET route, loaded again when the parameters change. A null path loads nothing. */
export function useApi<T>(
  path: string | null,
  params?: Params,
  { refreshMs }: { refreshMs?: number } = {},
): Resource<T> {
  const [outcome, setOutcome] = useState<Outcome<T> | undefined>(undefined);
  const [reloads, setReloads] = useState(0);
  const url = `${path ?? ''}${queryString(params)}`;
  const key = `${reloads} ${url}`;

  async function load(signal: AbortSignal) {
    if (path === null) return;
    try {
      const data = await getJson<T>(path, params, signal);
      if (!signal.aborted) setOutcome({ path, url, key, data });
    } catch (error) {
      if (signal.aborted) return;
      setOutcome((last) => {
        const data = last?.url === url ? last.data : undefined;
        return { path, url, key, data, error: asApiError(error) };
      });
    }
  }
  usePolling(path === null ? null : key, load, refreshMs);

  return {
    data: outcome?.path === path ? outcome.data : undefined,
    error: outcome?.key === key ? outcome.error : undefined,
    loading: path !== null && outcome?.key !== key,
    reload: useCallback(() => setReloads((count) => count + 1), []),
  };
}
