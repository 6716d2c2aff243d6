/* SPDX-License-Identifier: Apache-2.0 */
/** Each request holds one of the site's workers. With two, a slow query does not stop the page. */
const MOST_RUNNING = 2;

const waiting: (() => void)[] = [];
let running = 0;

/** Runs tasks in the order given, a few at a time. */
export async function queue<T>(task: () => Promise<T>): Promise<T> {
  if (running < MOST_RUNNING) running++;
  else await new Promise<void>((start) => waiting.push(start));
  try {
    return await task();
  } finally {
    const next = waiting.shift();
    if (next) next();
    else running--;
  }
}
