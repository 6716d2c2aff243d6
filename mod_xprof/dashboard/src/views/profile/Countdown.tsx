/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { eventLabel, type Session } from './api';

function clock(seconds: number): string {
  const rest = String(seconds % 60).padStart(2, '0');
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)}:${rest}`;
}

/** It shows the server's own count, so the browser's clock need not agree. */
export function Countdown({ session }: { session: Session }) {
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
      </div>
    </Card>
  );
}
