/* SPDX-License-Identifier: Apache-2.0 */
import './search.css';
import type { ComponentChildren } from 'preact';
import { Button } from '../components/Button';
import { Select } from '../components/Field';
import { InputProblem } from '../components/InputProblem';
import { Loaded } from '../components/States';
import type { Params } from '../lib/params';
import { setParams } from '../lib/router';
import { useApi, type Resource } from '../lib/useApi';
import type { FieldValues } from './fields';
import { FilterBox } from './FilterBox';
import { BROWSER_ZONE, type Scope } from './scope';
import { TimePicker, type Bounds } from './TimePicker';

const BAD_REQUEST = 400;

function change(params: Params): void {
  setParams({ ...params, cursor: '' });
}

/** A shared link carries the zone, unless its bounds mean the same in every zone. */
export function zoneFor({ after, before }: Bounds): string {
  return [after, before].every((bound) => /(^|ago|^now)$/.test(bound)) ? '' : BROWSER_ZONE;
}

function SitePicker({ site }: { site: string }) {
  const { data } = useApi<FieldValues>('api/traces/values', { key: 'vhost' });
  const sites = new Set([...(data?.values.map(({ value }) => value) ?? []), site].filter(Boolean));
  if (sites.size < 2 && !site) return null;
  const options = [...sites].sort().map((value) => ({ value, label: value }));
  return (
    <Select
      label="Site"
      value={site}
      options={[{ value: '', label: 'All sites' }, ...options]}
      onChange={(value) => change({ site: value })}
    />
  );
}

interface Props {
  scope: Scope;
  unbounded?: boolean;
  invalid: boolean;
  onRefresh: () => void;
}

/** The filter, site and time window. */
export function ScopeBar({ scope, unbounded, invalid, onRefresh }: Props) {
  const { filter, site, after, before } = scope;
  return (
    <div class="row wrap" role="search">
      <FilterBox
        label="Filter"
        value={filter}
        invalid={invalid}
        onSubmit={(next) => (next === filter ? onRefresh() : change({ filter: next }))}
      />
      <SitePicker site={site} />
      <TimePicker
        label="Time window"
        onChange={(bounds) => change({ ...bounds, tz: zoneFor(bounds) })}
        {...{ after, before, unbounded }}
      />
      <Button icon="refresh" title="Refresh" onClick={onRefresh} />
    </div>
  );
}

export function hasBadFilter({ error }: Resource<unknown>): boolean {
  return error?.parameter === 'filter';
}

interface ResultsProps<T> {
  resource: Resource<T>;
  /** What the resource was asked for. */
  params: Params;
  children: (data: T) => ComponentChildren;
}

/** As Loaded, but points at the place in a filter or time that the server refused. */
export function Results<T>({ resource, params, children }: ResultsProps<T>) {
  const { error } = resource;
  if (error?.status !== BAD_REQUEST) return <Loaded resource={resource}>{children}</Loaded>;
  const text = String(params[error.parameter ?? ''] ?? '');
  return <InputProblem message={error.message} text={text} column={text ? error.column : 0} />;
}
