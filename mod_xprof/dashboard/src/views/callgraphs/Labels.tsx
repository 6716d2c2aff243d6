/* SPDX-License-Identifier: Apache-2.0 */
import { Badge } from '../../components/Badge';
import { formatTime, NONE } from '../../lib/format';
import type { Labels } from './model';
import { exploreLink } from './selection';

/** With the year if it is not this one: uploads can be old. */
export function formatWhen(seconds: number): string {
  const year = new Date(seconds * 1000).getFullYear();
  return year === new Date().getFullYear() ? formatTime(seconds) : `${year} ${formatTime(seconds)}`;
}

export function LabelText({ name, value }: { name: string; value: string }) {
  return (
    <>
      {name}=<span class="label-value">{value}</span>
    </>
  );
}

/** Each label leads to all profiles that have it. */
export function LabelLinks({ labels }: { labels: Labels }) {
  const entries = Object.entries(labels);
  if (entries.length === 0) return <span class="muted">{NONE}</span>;
  return (
    <span class="label-links">
      {entries.map(([name, value]) => (
        <a key={name} href={exploreLink({ labels: { [name]: value } })}>
          <Badge title={`All profiles with ${name}=${value}`}>
            <LabelText name={name} value={value} />
          </Badge>
        </a>
      ))}
    </span>
  );
}
