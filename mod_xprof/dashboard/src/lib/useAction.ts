/* SPDX-License-Identifier: Apache-2.0 */
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { asApiError, type ApiError } from './api';

export interface Action {
  /** Does nothing while an earlier task runs, so a double click acts once. */
  run: (task: () => Promise<unknown>) => void;
  busy: boolean;
  error: ApiError | undefined;
}

/**
 * A change that the user asks of the server. `situation` describes what a refusal would depend on,
 * such as the session that is running: when it changes, the refusal leaves the screen.
 */
export function useAction(situation?: string | number | boolean): Action {
  const running = useRef(false);
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<ApiError | undefined>(undefined);
  useLayoutEffect(() => setError(undefined), [situation]);

  function run(task: () => Promise<unknown>) {
    if (running.current) return;
    setBusy((running.current = true));
    setError(undefined);
    void task()
      .catch((refusal: unknown) => setError(asApiError(refusal)))
      .finally(() => setBusy((running.current = false)));
  }
  return { run, busy, error };
}
