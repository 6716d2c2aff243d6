/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Icon } from '../../components/Icon';
import { setParams } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { traceLink } from '../../search/selection';
import { TimePicker } from '../../search/TimePicker';
import { formatWhen, LabelLinks, LabelText } from './Labels';
import { UPLOADS, type Listings, type Uploads } from './model';
import { selectionParams, type Selection, type Side } from './selection';
import { UploadEditor } from './UploadEditor';

interface Props {
  selection: Selection;
  side: Side;
}

interface Label {
  key: string;
  value: string;
}

function UploadMenu({ side }: { side: Side }) {
  const uploads = useApi<Uploads>(UPLOADS).data?.uploads ?? [];
  if (uploads.length === 0) return null;
  return (
    <select
      class="input label-menu"
      aria-label="Choose one upload"
      value=""
      onChange={({ currentTarget }) => {
        setParams(selectionParams({ id: currentTarget.value }, side));
        currentTarget.value = '';
      }}
    >
      <option value="" hidden>
        One upload…
      </option>
      {uploads.map(({ id, file, time, start }) => (
        <option key={id} value={id}>
          {file ?? formatWhen(time ?? start)}
        </option>
      ))}
    </select>
  );
}

function OneItem({ selection, side }: Props) {
  const { data, reload } = useApi<Listings>('api/callgraphs', { id: selection.id });
  const item = data?.aggregates[0] ?? data?.profiles[0];
  const labels = item?.labels ?? {};
  const hasLabels = Object.keys(labels).length > 0;
  const widen = () => setParams(selectionParams({ labels }, side));
  return (
    <>
      {item && (
        <>
          <strong class="truncate">
            {item.time === undefined ? 'One minute' : (item.file ?? 'One profile')}
          </strong>
          <span class="muted nowrap">{formatWhen(item.time ?? item.start)}</span>
          {hasLabels && <LabelLinks labels={labels} />}
        </>
      )}
      <span class="grow" />
      {item?.trace_id && (
        <Button icon="list" href={traceLink(item.trace_id)}>
          Trace
        </Button>
      )}
      {item?.uploaded && !side && <UploadEditor upload={item} onChanged={reload} />}
      {side && <UploadMenu side={side} />}
      {hasLabels ? (
        <Button title="Select every profile that has the same labels" onClick={widen}>
          All like this
        </Button>
      ) : (
        <Button onClick={widen}>All profiles</Button>
      )}
    </>
  );
}

function LabelMenu({ onPick }: { onPick: (label: Label) => void }) {
  const labels = useApi<{ labels: Label[] }>('api/callgraphs/labels').data?.labels ?? [];
  const keys = [...new Set(labels.map(({ key }) => key))].sort();
  if (labels.length === 0) return null;
  return (
    <select
      class="input label-menu"
      aria-label="Add a label"
      value=""
      onChange={({ currentTarget }) => {
        const label = labels[Number(currentTarget.value)];
        currentTarget.value = '';
        if (label) onPick(label);
      }}
    >
      <option value="" hidden>
        Add a label…
      </option>
      {keys.map((name) => (
        <optgroup key={name} label={name}>
          {labels.map(
            ({ key, value }, index) =>
              key === name && (
                <option key={value} value={index}>
                  {value}
                </option>
              ),
          )}
        </optgroup>
      ))}
    </select>
  );
}

function ManyItems({ selection, side }: Props) {
  const { labels, after, before } = selection;
  const entries = Object.entries(labels);
  const change = (changes: Partial<Selection>) =>
    setParams(selectionParams({ ...selection, ...changes }, side));
  const remove = (name: string) =>
    change({ labels: Object.fromEntries(entries.filter(([key]) => key !== name)) });
  return (
    <>
      <strong>{entries.length > 0 ? 'Profiles with' : 'All profiles'}</strong>
      {entries.map(([name, value]) => (
        <Button key={name} title={`Remove the label ${name}`} onClick={() => remove(name)}>
          <span class="truncate muted label-chip">
            <LabelText name={name} value={value} />
          </span>
          <Icon name="close" size={11} />
        </Button>
      ))}
      <LabelMenu onPick={({ key, value }) => change({ labels: { ...labels, [key]: value } })} />
      {side && <UploadMenu side={side} />}
      <span class="grow" />
      <TimePicker
        label={side ? 'Time of the baseline' : 'Time window'}
        unbounded
        after={after}
        before={before}
        onChange={change}
      />
    </>
  );
}

export function SelectionBar(props: Props) {
  return (
    <div class="row wrap" role="group" aria-label={props.side ? 'Baseline' : 'Selection'}>
      {props.side && <span class="muted">Baseline:</span>}
      {props.selection.id ? <OneItem {...props} /> : <ManyItems {...props} />}
    </div>
  );
}
