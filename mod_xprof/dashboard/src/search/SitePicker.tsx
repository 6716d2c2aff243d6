/* SPDX-License-Identifier: Apache-2.0 */
import { Select } from '../components/Field';
import { useApi } from '../lib/useApi';
import type { FieldValues } from './fields';

/** Shown only if there is a choice, or a site is chosen. */
export function SitePicker({ site, onChange }: { site: string; onChange: (site: string) => void }) {
  const { data } = useApi<FieldValues>('api/traces/values', { key: 'vhost' });
  const sites = new Set([...(data?.values.map(({ value }) => value) ?? []), site].filter(Boolean));
  if (sites.size < 2 && !site) return null;
  const options = [...sites].sort().map((value) => ({ value, label: value }));
  return (
    <Select
      label="Site"
      value={site}
      options={[{ value: '', label: 'All sites' }, ...options]}
      onChange={onChange}
    />
  );
}
