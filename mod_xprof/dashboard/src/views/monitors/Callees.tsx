/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { useApi } from '../../lib/useApi';
import { isMonitorOf, mfaParams, type Monitor } from './model';

interface Props {
  monitor: Monitor;
  monitors: Monitor[];
  polling: boolean;
  onPick: (query: string) => void;
}

const SHOWN_AT_FIRST = 7;
/** A function's callees are known only once a worker has compiled it. */
const RETRY_MS = 5000;

/** What the function's code calls; a click monitors one. */
export function Callees({ monitor, monitors, polling, onPick }: Props) {
  const [showAll, setShowAll] = useState(false);
  const { data: callees = [] } = useApi<string[]>('api/get_callees', mfaParams(monitor.mfa), {
    refreshMs: RETRY_MS,
    paused: !polling,
  });
  if (callees.length === 0) return null;

  const hidden = showAll ? 0 : callees.length - SHOWN_AT_FIRST;
  return (
    <div class="callees" role="group" aria-label="Callees">
      <span class="field-label">Callees</span>
      {callees.slice(0, showAll ? undefined : SHOWN_AT_FIRST).map((callee) => (
        <button
          key={callee}
          type="button"
          class="chip mono"
          title={`Monitor ${callee}`}
          aria-pressed={monitors.some((other) => isMonitorOf(other, callee))}
          onClick={() => onPick(callee)}
        >
          {callee}
        </button>
      ))}
      {hidden > 0 && (
        <Button variant="ghost" small onClick={() => setShowAll(true)}>
          {hidden} more
        </Button>
      )}
    </div>
  );
}
