/* SPDX-License-Identifier: Apache-2.0 */
import './code.css';
import type { Frame, FrameAction } from '../flamegraph/types';
import { asApiError, post } from '../lib/api';
import { equals } from '../lib/filter';
import { servesWholeServer } from '../lib/health';
import { href, navigate } from '../lib/router';
import { narrowed, searchLink, viewLink, type Selection } from '../search/selection';
import { Button } from './Button';
import { toastError } from './Toasts';

const PHP_NAME = /^[\p{L}_][\p{L}\d_\\]*(::[\p{L}_][\p{L}\d_]*)?$/u;
const ALREADY_MONITORED = 409;

/** Closures, files and pseudo-frames have no name that a monitor's query could use. */
export function canMonitor(name: string): boolean {
  return servesWholeServer() && PHP_NAME.test(name);
}

/** Starts a monitor unless its function has one, and shows it. */
export function openMonitor(query: string): void {
  post('api/mon_start', { query })
    .catch((error: unknown) => {
      if (asApiError(error).status !== ALREADY_MONITORED) throw error;
    })
    .then(() => navigate(href('monitors', { focus: query })), toastError);
}

/** `within` is the traces that a figure was summed from. Without it, the link is a new search. */
export function tracesThrough(name: string, within?: Selection): string {
  const condition = equals('function', name);
  return within ? viewLink('traces', narrowed(within, condition)) : searchLink(condition);
}

/** The ways from a flame graph's frame to the other tools. */
export function frameActions({ name, kind }: Frame, within?: Selection): FrameAction[] {
  const [, subject] = /^(hook|template):/.exec(name) ?? [];
  if (kind !== 'php' && kind !== 'builtin' && !subject) return [];
  const label = `Traces through this ${subject ?? 'function'}`;
  const traces = { label, href: tracesThrough(name, within) };
  const monitor = { label: 'Monitor this function', run: () => openMonitor(name) };
  return canMonitor(name) ? [monitor, traces] : [traces];
}

/** The same ways, as buttons. */
export function FunctionActions({ name, within }: { name: string; within?: Selection }) {
  return (
    <span class="row function-actions">
      {canMonitor(name) && (
        <Button small icon="pulse" title={`Monitor ${name}`} onClick={() => openMonitor(name)}>
          Monitor
        </Button>
      )}
      <Button small icon="list" title={`Traces through ${name}`} href={tracesThrough(name, within)}>
        Traces
      </Button>
    </span>
  );
}
