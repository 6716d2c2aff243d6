/* SPDX-License-Identifier: Apache-2.0 */
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { Badge } from '../../components/Badge';
import { Notice } from '../../components/States';
import type { Overview } from './model';

export const AccuracyContext = createContext<Pick<Overview, 'sampled' | 'incomplete'>>({
  sampled: false,
});

/** Says why the figures are not exact, if they are not. */
export function Accuracy({ overview: { sampled, incomplete } }: { overview: Overview }) {
  return (
    <>
      {incomplete && (
        <Notice tone="warn">
          <strong>Incomplete.</strong> Some traces of this window were dropped, evicted or could not
          be read, so the true counts may be higher.
        </Notice>
      )}
      {sampled && (
        <Notice>
          <strong>Estimated.</strong> Some traces stand for several requests, so a figure may lead
          to fewer traces than it counts.
        </Notice>
      )}
    </>
  );
}

/** For the heading of a table, which may be a screen away from the notice. */
export function AccuracyBadges() {
  const { sampled, incomplete } = useContext(AccuracyContext);
  return (
    <>
      {incomplete && <Badge tone="warn">Incomplete</Badge>}
      {sampled && <Badge>Estimated</Badge>}
    </>
  );
}
