/* SPDX-License-Identifier: Apache-2.0 */
import { useLayoutEffect, useState } from 'preact/hooks';
import { Combobox } from '../components/Combobox';
import { Examples, type Example } from '../components/Examples';
import { Popover } from '../components/Popover';
import { useApi } from '../lib/useApi';
import { FIELDS_ROUTE, suggestFilters, type FieldList, type FilterField } from './fields';

const EXAMPLES: Example[] = [
  { text: 'http.url = "https://example.com/my-url/"', meaning: 'One URL' },
  { text: 'http.url contains "wp-admin"', meaning: 'Part of a URL' },
  { text: 'http.clientip = 1.2.3.4', meaning: 'One client' },
  { text: 'duration > 500ms AND db.count > 100', meaning: 'Slow, with many queries' },
  { text: 'failed OR php.error', meaning: 'Failed, or raised a PHP error' },
];

export function useFilterFields(): FilterField[] {
  return useApi<FieldList>(FIELDS_ROUTE).data?.fields ?? [];
}

function FilterHelp({ fields, onPick }: { fields: FilterField[]; onPick: (text: string) => void }) {
  return (
    <Popover button={{ icon: 'help', title: 'Filter help' }}>
      {(close) => {
        const pick = (text: string) => {
          close();
          onPick(text);
        };
        return (
          <div class="stack">
            <h2>Filters</h2>
            <Examples examples={EXAMPLES} onPick={pick} />
            <p class="muted">
              Compare with <code>{'= != < <= > >='}</code>, or text with{' '}
              <code>contains beginswith endswith</code>. Combine with <code>AND OR ! ( )</code>.
            </p>
            <h2>Keys</h2>
            <Examples
              examples={fields.map((it) => ({ text: it.example || it.name, meaning: it.help }))}
              onPick={pick}
            />
          </div>
        );
      }}
    </Popover>
  );
}

interface Props {
  label: string;
  /** The filter in force; what is typed replaces it on Enter. */
  value: string;
  invalid?: boolean;
  onSubmit: (filter: string) => void;
}

export function FilterBox({ label, value, invalid, onSubmit }: Props) {
  const fields = useFilterFields();
  const [text, setText] = useState(value);
  useLayoutEffect(() => setText(value), [value]);
  return (
    <>
      <Combobox
        label={label}
        placeholder={'A URL, an address, a trace id, or a filter such as duration > 500ms'}
        icon="search"
        value={text}
        invalid={invalid && text === value}
        onInput={setText}
        onSubmit={(filter) => onSubmit(filter.trim())}
        suggest={(typed, caret, signal) => suggestFilters(fields, typed, caret, signal)}
      />
      <FilterHelp fields={fields} onPick={onSubmit} />
    </>
  );
}
