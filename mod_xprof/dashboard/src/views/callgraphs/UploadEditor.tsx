/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Field } from '../../components/Field';
import { Popover } from '../../components/Popover';
import { ErrorNotice } from '../../components/States';
import { post, request } from '../../lib/api';
import { plural } from '../../lib/format';
import { href, navigate } from '../../lib/router';
import { useAction } from '../../lib/useAction';
import { formatLabels, parseLabels } from './labelText';
import { UPLOADS, type Listing } from './model';

function EditForm({ upload, onSaved }: { upload: Listing; onSaved: () => void }) {
  const { run, busy, error } = useAction();

  function save(event: SubmitEvent) {
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const { name, labels = '' } = Object.fromEntries(form) as Record<string, string>;
    event.preventDefault();
    run(async () => {
      await post(UPLOADS, { id: upload.id, name, labels: JSON.stringify(parseLabels(labels)) });
      onSaved();
    });
  }

  return (
    <form class="stack upload-editor" onSubmit={save}>
      <Field label="Name">
        <input class="input" name="name" defaultValue={upload.file ?? ''} />
      </Field>
      <Field label="Labels" hint="Such as app=shop release=2.1">
        <input class="input" name="labels" defaultValue={formatLabels(upload.labels)} />
      </Field>
      {error && <ErrorNotice error={error} />}
      <Button variant="primary" submit disabled={busy}>
        Save
      </Button>
    </form>
  );
}

function DeleteForm({ upload }: { upload: Listing }) {
  const { run, busy, error } = useAction();
  const remove = async () => {
    await request(UPLOADS, { id: upload.id }, { method: 'DELETE' });
    navigate(href('callgraphs', { list: 'uploads' }), { replace: true });
  };
  return (
    <div class="stack upload-editor">
      <p>This removes {plural(upload.profiles, 'profile')} from every sum, for everyone.</p>
      {error && <ErrorNotice error={error} />}
      <Button variant="primary" disabled={busy} onClick={() => run(remove)}>
        Delete for good
      </Button>
    </div>
  );
}

/** Renames, relabels or deletes an upload. An aggregate, which has no time, can only be deleted. */
export function UploadEditor({ upload, onChanged }: { upload: Listing; onChanged: () => void }) {
  const editForm = (close: () => void) => (
    <EditForm
      upload={upload}
      onSaved={() => {
        close();
        onChanged();
      }}
    />
  );
  return (
    <>
      {upload.time !== undefined && <Popover button={{ children: 'Edit' }}>{editForm}</Popover>}
      <Popover button={{ children: 'Delete' }}>{() => <DeleteForm upload={upload} />}</Popover>
    </>
  );
}
