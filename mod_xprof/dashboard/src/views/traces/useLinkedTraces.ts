/* SPDX-License-Identifier: Apache-2.0 */
import { useApi } from '../../lib/useApi';
import type { Summary, Trace } from './model';

/** The trace that made a request, and those that served its remote calls. */
interface LinkedTraces {
  caller: Summary | null;
  callees: (Summary & { parent_id: string })[];
}

/** Another server's trace may be stored some seconds after this one. */
const FRESH_SECONDS = 60;
const REFRESH_MS = 2000;

export function useLinkedTraces(trace: Trace): LinkedTraces | undefined {
  const end = trace.start + trace.duration_ms / 1000;
  const path = trace.traceparent ? `api/traces/${trace.id}/links` : null;
  const refreshMs = () => (Date.now() / 1000 < end + FRESH_SECONDS ? REFRESH_MS : undefined);
  const { data } = useApi<LinkedTraces>(path, {}, { refreshMs });
  return path ? data : undefined;
}
