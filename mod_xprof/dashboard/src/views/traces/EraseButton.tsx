/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Popover } from '../../components/Popover';
import { ErrorNotice, Loading, Notice } from '../../components/States';
import { toast } from '../../components/Toasts';
import { getJson } from '../../lib/api';
import { plural } from '../../lib/format';
import { queryString, type Params } from '../../lib/params';
import { useAction, type Action } from '../../lib/useAction';
import { useLoader } from '../../lib/useApi';
import { apiParams, linkWith, useSelection } from '../../search/selection';

interface Erasure {
  matches: number;
  deleted: number;
  unsearched_files?: string[];
}

/** Erasing reads the whole store. */
const TIME_LIMIT_MS = 30 * 60_000;

function erase(params: Params, signal?: AbortSignal) {
  const options = { method: 'DELETE', timeLimitMs: TIME_LIMIT_MS, signal } as const;
  return getJson<Erasure>('api/traces', params, options);
}

function EraseForm({ action, onErased }: { action: Action; onErased: () => void }) {
  const selection = useSelection();
  const params = apiParams(selection);
  const count = useLoader(action.busy ? null : queryString(params), (signal) =>
    erase({ ...params, dry_run: 1 }, signal),
  );
  const confirm = async () => {
    toast(`Erased ${plural((await erase(params)).deleted, 'trace')}.`);
    onErased();
  };

  if (action.busy) return <Loading label="Erasing… Keep this page open." />;
  if (count.error) return <ErrorNotice error={count.error} />;
  if (!count.data || count.loading) return <Loading label="Counting…" />;
  const { matches, unsearched_files: files } = count.data;
  return (
    <>
      <p class="break">
        <strong>{plural(matches, 'trace')}</strong> will be erased, for everyone:{' '}
        {!selection.origin && 'the requests and jobs that match '}
        <code>{selection.filter}</code>.
      </p>
      {matches === 0 && (
        <p class="muted">Erasing still removes any text that earlier traces have left behind.</p>
      )}
      {(selection.after || selection.before) && (
        <Notice tone="warn">
          Traces outside this window stay.{' '}
          <a href={linkWith({ after: '', before: '' })}>Choose all time</a>
        </Notice>
      )}
      {files && (
        <Notice tone="warn">
          These files in the state directory cannot be searched, and stay: {files.join(', ')}
        </Notice>
      )}
      {action.error && <ErrorNotice error={action.error} />}
      <Button variant="primary" onClick={() => action.run(confirm)}>
        Erase for good
      </Button>
    </>
  );
}

/** Erases the traces that the selection matches, after showing how many they are. */
export function EraseButton({ onErased }: { onErased: () => void }) {
  const selection = useSelection();
  // The action is kept here, so that it outlasts a panel that is closed meanwhile.
  const action = useAction(queryString(apiParams(selection)));
  const label = action.busy ? 'Erasing…' : action.error ? 'Erasing failed' : 'Erase';
  const title = selection.filter ? 'Erase the traces that match' : 'Erasing needs a filter';
  return (
    <Popover button={{ children: label, title, disabled: !selection.filter }}>
      {(close) => (
        <div class="stack erase-form">
          <EraseForm
            action={action}
            onErased={() => {
              close();
              onErased();
            }}
          />
        </div>
      )}
    </Popover>
  );
}
