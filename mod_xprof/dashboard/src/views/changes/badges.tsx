/* SPDX-License-Identifier: Apache-2.0 */
import { Badge, type Tone } from '../../components/Badge';
import type { Deploy, Incident } from './model';

/** For incidents' kinds, changes' kinds and verdicts. */
const LOOKS: Record<string, [label: string, tone?: Tone] | undefined> = {
  slower: ['Slower', 'bad'],
  failing: ['Failing', 'bad'],
  'new-error': ['New error', 'bad'],
  saturated: ['No free workers', 'bad'],
  'job-missed': ['Job stopped', 'bad'],
  'new-finding': ['New finding', 'warn'],
  faster: ['Faster', 'good'],
  recovered: ['Recovered', 'good'],
  'vanished-error': ['Error gone', 'good'],
  'vanished-finding': ['Finding gone', 'good'],
  worse: ['Worse', 'bad'],
  better: ['Better', 'good'],
  unchanged: ['No change'],
  'too-little-traffic': ['Too little traffic'],
};

export const kindLabel = (kind: string) => LOOKS[kind]?.[0] ?? kind;

export function KindBadge({ kind }: { kind: string }) {
  return <Badge tone={LOOKS[kind]?.[1]}>{kindLabel(kind)}</Badge>;
}

/** Only an incident that lasts is red. */
export function IncidentBadge({ incident }: { incident: Incident }) {
  return incident.end === null ? (
    <KindBadge kind={incident.kind} />
  ) : (
    <Badge>{kindLabel(incident.kind)}</Badge>
  );
}

export function VerdictBadge({ deploy }: { deploy: Deploy }) {
  return deploy.verdict ? <KindBadge kind={deploy.verdict} /> : <Badge>Not judged yet</Badge>;
}
