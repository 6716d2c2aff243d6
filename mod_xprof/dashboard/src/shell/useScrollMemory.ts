/* SPDX-License-Identifier: Apache-2.0 */
import { useLayoutEffect, useRef } from 'preact/hooks';
import { currentEntry } from '../lib/router';

// The browser would restore the position before the view has loaded its data.
history.scrollRestoration = 'manual';

/** Scrolls there as soon as the page is long enough, unless the user acts first. */
function scrollWhenPossible(top: number): () => void {
  const listeners = new AbortController();
  const observer = new ResizeObserver(() => {
    scrollTo(0, top);
    if (scrollY >= top - 1) stop();
  });
  function stop() {
    observer.disconnect();
    listeners.abort();
  }
  observer.observe(document.body);
  for (const type of ['wheel', 'pointerdown', 'keydown']) {
    addEventListener(type, stop, { signal: listeners.signal, passive: true });
  }
  return stop;
}

/** A new page starts at its top. Back and Forward return to where the user was. */
export function useScrollMemory(page: string): void {
  const entry = currentEntry();
  const lastPage = useRef(page);
  useLayoutEffect(() => {
    if (page !== lastPage.current) scrollTo(0, 0);
    lastPage.current = page;
    return entry.scrollY === undefined ? undefined : scrollWhenPossible(entry.scrollY);
  }, [entry, page]);
}
