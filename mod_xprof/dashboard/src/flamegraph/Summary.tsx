/* SPDX-License-Identifier: Apache-2.0 */
import { Notice } from '../components/States';
import { formatCount, formatPercent, plural } from '../lib/format';
import type { Profile } from './types';
import { formatValue } from './values';

/** Such as "10 s · 1,204 samples · 12 s in all". */
export function summarize(profile: Profile): string {
  const { duration_ns, requests, base, samples, unit, value } = profile;
  const against = base ? ` against ${formatCount(base.requests)}` : '';
  return [
    requests > 1 || base ? plural(requests, 'request') + against : formatValue('ns', duration_ns),
    plural(samples, 'sample'),
    value > 0 && `${formatValue(unit, value)}${unit === 'events' ? ' events' : ''} in all`,
  ]
    .filter(Boolean)
    .join(' · ');
}

/** What limits the trust that a profile deserves. */
export function Caveats({ profile: { dropped, samples, notes } }: { profile: Profile }) {
  const remarks = notes.map(({ text, samples: count }) =>
    count > 0 ? `${text}: ${plural(count, 'sample')} (${formatPercent(count / samples)})` : text,
  );
  return (
    <>
      {dropped > 0 && (
        <Notice tone="warn">
          A full buffer dropped {plural(dropped, 'sample')} (
          {formatPercent(dropped / (dropped + samples))}). A longer interval or a larger bufsize
          avoids that.
        </Notice>
      )}
      {remarks.length > 0 && <p class="muted small break">{remarks.join(' · ')}</p>}
    </>
  );
}
