/* SPDX-License-Identifier: Apache-2.0 */
import './surfaces.css';
import type { ComponentChildren } from 'preact';
import { classes } from '../lib/classes';

export type Tone = 'good' | 'warn' | 'bad' | 'accent';

export function Badge(props: { tone?: Tone; title?: string; children: ComponentChildren }) {
  return (
    <span class={classes('badge', props.tone)} title={props.title}>
      {props.children}
    </span>
  );
}

/** An HTTP status; 0 or null when there was no reply. */
export function StatusBadge({ status }: { status: number | null }) {
  if (!status) return <Badge title="No status was sent">none</Badge>;
  const tone = status >= 500 ? 'bad' : status >= 400 ? 'warn' : status < 300 ? 'good' : undefined;
  return <Badge tone={tone}>{status}</Badge>;
}

export interface Outcome {
  origin: string;
  method: string;
  status: number;
  /** A command's, or 1 for a job that failed. */
  exit_code: number | null;
  killed: boolean;
  fatal: boolean;
}

/** How a request, a command or a job ended. */
export function OutcomeBadge({ trace }: { trace: Outcome }) {
  const { origin, method, status, exit_code, killed, fatal } = trace;
  if (origin !== 'job') return <StatusBadge status={status} />;
  if (killed) return <Badge tone="bad">killed</Badge>;
  if (!exit_code && !fatal) return <Badge tone="good">ok</Badge>;
  return <Badge tone="bad">{method === 'CLI' ? `exit ${exit_code}` : 'failed'}</Badge>;
}
