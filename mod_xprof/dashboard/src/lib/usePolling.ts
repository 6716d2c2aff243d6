/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useRef } from 'preact/hooks';

/**
 * Runs a task at once, then intervalMs after each run ends, or just once without an interval.
 * A new key aborts the task and starts again; a null key stops it. A hidden tab does not poll.
 * The task handles its own errors.
 */
export function usePolling(
  key: string | null,
  task: (signal: AbortSignal) => Promise<void>,
  intervalMs?: number,
): void {
  const latest = useRef(task);
  latest.current = task;

  useEffect(() => {
    if (key === null) return;
    const controller = new AbortController();
    const { signal } = controller;
    let timer: number | undefined;

    const runWhenVisible = () => {
      if (!document.hidden) run();
      else document.addEventListener('visibilitychange', run, { once: true, signal });
    };
    const run = () => {
      void latest.current(signal).finally(() => {
        if (intervalMs && !signal.aborted) timer = setTimeout(runWhenVisible, intervalMs);
      });
    };

    run();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [key, intervalMs]);
}
