/* SPDX-License-Identifier: Apache-2.0 */
import './search.css';
import type { ComponentChildren } from 'preact';
import { Button } from '../components/Button';
import { Select } from '../components/Field';
import { InputProblem } from '../components/InputProblem';
import { Loaded, Notice } from '../components/States';
import { Icon } from '../components/Icon';
import { BROWSER_ZONE } from '../lib/format';
import type { Params } from '../lib/params';
import { useRoute } from '../lib/router';
import type { Resource } from '../lib/useApi';
import { CopyLink } from './CopyLink';
import { FilterBox } from './FilterBox';
import {
  dependsOnZone,
  fixedBounds,
  linkWith,
  select,
  useSelection,
  zoneFor,
  type Range,
} from './selection';
import { SitePicker } from './SitePicker';
import { TimePicker } from './TimePicker';

const BAD_REQUEST = 400;
const ORIGINS = [
  { value: '', label: 'Requests' },
  { value: 'job', label: 'Jobs' },
  { value: 'all', label: 'Requests and jobs' },
];

/** Names the zone of a link from elsewhere. Leaving that zone does not move the window. */
function ForeignZone({ range }: { range: Range | undefined }) {
  const selection = useSelection();
  if (!selection.tz || selection.tz === BROWSER_ZONE) return null;
  const bounds = range && dependsOnZone(selection) && fixedBounds(range);
  return (
    <Button title={`Show times in ${BROWSER_ZONE}`} href={linkWith({ ...bounds, tz: '' })}>
      Times in {selection.tz}
      <Icon name="close" size={11} />
    </Button>
  );
}

interface Props {
  /** What the view loaded for the selection. */
  resource: Resource<{ range: Range }>;
  onRefresh?: () => void;
  /** Parameters that fix the view's other relative times in a copied link. */
  fixed?: Params;
}

/** Shows the selection, and changes it. */
export function SelectionBar({ resource, onRefresh = resource.reload, fixed }: Props) {
  const { filter, site, origin, after, before } = useSelection();
  const { view } = useRoute();
  const { data, loadedAt, loading, error } = resource;
  const range = loading ? undefined : data?.range;
  return (
    <div class="row wrap selection-bar" role="search">
      <FilterBox
        label="Filter"
        value={filter}
        invalid={error?.parameter === 'filter'}
        onSubmit={(next) => (next === filter ? onRefresh() : select({ filter: next }))}
      />
      <SitePicker site={site} onChange={(value) => select({ site: value })} />
      {origin && view !== 'jobs' && (
        <Select
          label="Origin"
          value={origin}
          options={ORIGINS}
          onChange={(value) => select({ origin: value })}
        />
      )}
      <TimePicker
        label="Time window"
        unbounded
        onChange={(bounds) => select({ ...bounds, tz: zoneFor(bounds) })}
        {...{ after, before }}
      />
      <ForeignZone range={range} />
      <Button icon="refresh" title="Refresh" onClick={onRefresh} />
      <CopyLink
        fixed={fixed}
        range={range && { after: range.after, before: range.before ?? loadedAt ?? null }}
      />
    </div>
  );
}

interface ResultsProps<T> {
  resource: Resource<T>;
  /** What the resource was asked for. */
  params: Params;
  children: (data: T) => ComponentChildren;
}

/** As Loaded, but says how the server took the filter and times: refused at some place, or widened. */
export function Results<T extends object>({ resource, params, children }: ResultsProps<T>) {
  const { error } = resource;
  const withRemark = (data: T & { widened?: string }) => (
    <>
      {data.widened && <Notice>{data.widened}</Notice>}
      {children(data)}
    </>
  );
  if (error?.status !== BAD_REQUEST) return <Loaded resource={resource}>{withRemark}</Loaded>;
  const text = String(params[error.parameter ?? ''] ?? '');
  return <InputProblem message={error.message} text={text} column={text ? error.column : 0} />;
}
