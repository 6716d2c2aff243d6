/* SPDX-License-Identifier: Apache-2.0 */
import type { Finding } from '../../components/Findings';
import { href } from '../../lib/router';

/** A trace, opened on the evidence for one of its findings. */
export function evidenceLink(traceId: string, finding: Finding): string {
  const { kind, subject } = finding;
  const path = ['traces', traceId];
  if (/quer|n-plus-one/.test(kind)) return href(path, { tab: 'database', match: subject });
  if (kind.includes('remote')) return href(path, { tab: 'remote' });
  if (kind.includes('opcache')) return href(path, { tab: 'request' });
  if (!finding.function) return href(path, { tab: 'timeline' });
  return href(path, { search: finding.function });
}
