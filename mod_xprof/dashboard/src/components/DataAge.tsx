/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useState } from 'preact/hooks';
import { formatAgo, formatTime } from '../lib/format';
import type { Resource } from '../lib/useApi';

/** Says how old a resource's data is, in red if the last attempt to refresh it failed. */
export function DataAge({ resource: { loadedAt, error } }: { resource: Resource<unknown> }) {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  if (loadedAt === undefined) return null;
  return (
    <span class={`data-age small ${error ? 'text-bad' : 'muted'}`} title={formatTime(loadedAt)}>
      Updated {formatAgo(loadedAt)}
    </span>
  );
}
