/* SPDX-License-Identifier: Apache-2.0 */
import type { Finding } from '../../components/Findings';
import type { Hook } from '../../components/Hooks';
import { traceLink } from '../../search/selection';

/** A trace, opened on the evidence for one of its findings. */
export function evidenceLink(traceId: string, finding: Finding): string {
  const { kind, subject } = finding;
  if (/quer|n-plus-one/.test(kind)) return traceLink(traceId, { tab: 'database', match: subject });
  if (kind.includes('remote')) return traceLink(traceId, { tab: 'remote' });
  if (kind === 'slow-call' || kind === 'round-trips') return traceLink(traceId, { tab: 'calls' });
  if (kind.includes('opcache')) return traceLink(traceId, { tab: 'request' });
  if (!finding.function) return traceLink(traceId, { tab: 'timeline' });
  return traceLink(traceId, { search: finding.function });
}

/** A trace's flame graph, with a hook's callback or a template marked. */
export function hookLink(traceId: string, hook: Hook): string {
  return traceLink(traceId, { search: hook.function || `template:${hook.name}` });
}
