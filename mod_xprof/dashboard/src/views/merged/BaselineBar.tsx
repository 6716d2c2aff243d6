/* SPDX-License-Identifier: Apache-2.0 */
import { Select } from '../../components/Field';
import { setParams, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import type { FieldValues } from '../../search/fields';
import { FilterBox, useFilterFields } from '../../search/FilterBox';
import { apiParams, useSelection, zoneFor } from '../../search/selection';
import { TimePicker } from '../../search/TimePicker';
import { BASELINES, customBaseline } from './comparison';

function options(placeholder: string, values: string[]) {
  return [{ value: '', label: placeholder }, ...values.map((value) => ({ value, label: value }))];
}

function LabelChoice() {
  const { key = '', value = '', base_value = '' } = useRoute().params;
  const keys = useFilterFields()
    .filter(({ name, type }) => type === 'string' && /^(label|annotation)\.[a-z\d_]/.test(name))
    .map(({ name }) => name);
  const params = { ...apiParams(useSelection()), key };
  const { data } = useApi<FieldValues>(key ? 'api/traces/values' : null, params);
  const known = data?.values.map((it) => it.value) ?? [];
  const values = options('Value…', [...new Set([...known, value, base_value])].filter(Boolean));
  return (
    <>
      <Select
        label="Label"
        value={key}
        options={options('Label…', [...keys, 'host', 'vhost', 'endpoint'])}
        onChange={(next) => setParams({ key: next, value: '', base_value: '' })}
      />
      <Select
        label="Value"
        value={value}
        options={values}
        onChange={(it) => setParams({ value: it })}
      />
      <span class="muted">against</span>
      <Select
        label="Baseline value"
        value={base_value}
        options={values}
        onChange={(it) => setParams({ base_value: it })}
      />
    </>
  );
}

function CustomChoice() {
  const { filter, after, before } = customBaseline(useSelection(), useRoute().params);
  return (
    <>
      <FilterBox
        label="Baseline filter"
        value={filter}
        onSubmit={(next) => setParams({ base_filter: next || ' ' })}
      />
      <TimePicker
        label="Baseline window"
        after={after}
        before={before}
        onChange={(bounds) =>
          setParams({
            base_after: bounds.after,
            base_before: bounds.before,
            tz: zoneFor(bounds),
          })
        }
      />
    </>
  );
}

export function BaselineBar({ slowMs }: { slowMs?: number }) {
  const { compare = '' } = useRoute().params;
  return (
    <div class="row wrap">
      <span class="muted">Compare with</span>
      <Select
        label="Compare with"
        value={compare}
        options={BASELINES}
        onChange={(next) => setParams({ compare: next })}
      />
      {compare === 'fast' && (
        <label class="row muted">
          Slow is from
          <input
            class="input slow-from"
            type="number"
            min={1}
            value={slowMs}
            onChange={(event) => setParams({ slow: event.currentTarget.value })}
          />
          ms
        </label>
      )}
      {compare === 'label' && <LabelChoice />}
      {compare === 'custom' && <CustomChoice />}
    </div>
  );
}
