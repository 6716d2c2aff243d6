/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useRef, useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Icon } from '../../components/Icon';
import { ErrorNotice, Notice } from '../../components/States';
import { asApiError } from '../../lib/api';
import { classes } from '../../lib/classes';
import { formatCount, formatPercent, plural } from '../../lib/format';
import { parseLabels } from './labelText';
import { exploreLink } from './selection';
import { upload, type Stored } from './upload';

/** Makes the whole page a place to drop files. Returns whether some are held over it. */
function useFileDrop(onDrop: (files: File[]) => void): boolean {
  const [hovering, setHovering] = useState(false);
  const latest = useRef(onDrop);
  latest.current = onDrop;

  useEffect(() => {
    const listeners = new AbortController();
    const listen = (type: 'dragover' | 'dragleave' | 'drop') => {
      const handle = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes('Files')) return;
        event.preventDefault();
        setHovering(type === 'dragover');
        if (type === 'drop') latest.current([...event.dataTransfer.files]);
      };
      addEventListener(type, handle, { signal: listeners.signal });
    };
    (['dragover', 'dragleave', 'drop'] as const).forEach(listen);
    return () => listeners.abort();
  }, []);
  return hovering;
}

function Outcome({ outcome }: { outcome: Stored | Error }) {
  if (outcome instanceof Error) return <ErrorNotice error={outcome} />;
  const { stored, duplicates, id } = outcome;
  const open = (
    <Button small href={exploreLink({ id })}>
      {stored + duplicates > 1 ? 'Open the first' : 'Open it'}
    </Button>
  );
  return (
    <Notice action={open}>
      Stored {plural(stored, 'profile')}.
      {duplicates > 0 && ` Skipped ${formatCount(duplicates)} already here.`}
    </Notice>
  );
}

export function UploadCard({ onStored }: { onStored: () => void }) {
  const [labels, setLabels] = useState('');
  const [progress, setProgress] = useState<number | undefined>(undefined);
  const [outcome, setOutcome] = useState<Stored | Error | undefined>(undefined);

  async function send(files: File[]) {
    if (files.length === 0 || progress !== undefined) return;
    setOutcome(undefined);
    setProgress(0);
    try {
      setOutcome(await upload(files, parseLabels(labels), setProgress));
      onStored();
    } catch (error) {
      setOutcome(asApiError(error));
    }
    setProgress(undefined);
  }
  const hovering = useFileDrop((files) => void send(files));

  const labelsInput = (
    <input
      class="input upload-labels"
      aria-label="Labels for the upload"
      placeholder="Labels, such as release=2.1"
      value={labels}
      onInput={(event) => setLabels(event.currentTarget.value)}
    />
  );
  return (
    <Card title="Upload" actions={labelsInput}>
      <div class="stack">
        <label class={classes('drop-zone', hovering && 'hovering')}>
          <input
            type="file"
            multiple
            class="visually-hidden"
            disabled={progress !== undefined}
            onChange={({ currentTarget }) => {
              void send([...(currentTarget.files ?? [])]);
              currentTarget.value = '';
            }}
          />
          {progress === undefined ? (
            <>
              <span class="row">
                <Icon name="upload" />
                <strong>Drop files here, or choose them</strong>
              </span>
              <span class="muted small">
                XHProf, tideways_xhprof, XHGui or Buggregator; JSON, serialized or gzipped
              </span>
            </>
          ) : (
            <>
              <strong>{progress < 1 ? `Sending ${formatPercent(progress)}` : 'Storing…'}</strong>
              <progress aria-label="Upload" value={progress} />
            </>
          )}
        </label>
        {outcome && <Outcome outcome={outcome} />}
      </div>
    </Card>
  );
}
