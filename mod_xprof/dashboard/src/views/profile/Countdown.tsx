/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { eventLabel, type Session } from './api';

function clock(seconds: number): string {
  const rest = String(seconds % 60).padStart(2, '0');
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)}:${rest}`;
}

/** It shows the server's own count, so the browser's clock need not agree. */
export function Countdown({ session, onStop }: { session: Session; onStop: () => void }) {
  const { event, duration_ms, remaining_ms } = session;
  return (
    <Card>
      <div class="countdown" role="timer">
        <strong>
          {remaining_ms > 0 ? `${clock(Math.ceil(remaining_ms / 1000))} left` : 'Finishing…'}
        </strong>
        <span class="countdown-track">
          <span style={{ width: `${100 - (100 * remaining_ms) / duration_ms}%` }} />
        </span>
        <span class="muted">
          {eventLabel(event)} · The session carries on if you leave this page.
        </span>
        <Button
          small
          icon="stop"
          title="Stop now, and keep the samples so far"
          disabled={remaining_ms === 0}
          onClick={onStop}
        >
          Stop
        </Button>
      </div>
    </Card>
  );
}
