/* SPDX-License-Identifier: Apache-2.0 */
import './controls.css';
import type { ComponentChildren } from 'preact';

/** A label above a control. Give inputs and selects the class "input". */
export function Field(props: { label: string; hint?: string; children: ComponentChildren }) {
  return (
    <label class="field">
      <span class="field-label">{props.label}</span>
      {props.children}
      {props.hint && <span class="muted small">{props.hint}</span>}
    </label>
  );
}

export interface Choice<T> {
  value: T;
  label: string;
}

interface ChoiceProps<T> {
  /** For screen readers. */
  label: string;
  value: T;
  options: readonly Choice<T>[];
  onChange: (value: T) => void;
}

export function Select<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  return (
    <select
      class="input"
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value as T)}
    >
      {options.map((option) => (
        <option key={option.value} value={option.value}>
          {option.label}
        </option>
      ))}
    </select>
  );
}

/** A few exclusive choices, side by side. */
export function Segmented<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  return (
    <div class="segmented" role="group" aria-label={label}>
      {options.map((option) => (
        <button
          key={option.value}
          type="button"
          aria-pressed={option.value === value}
          onClick={() => onChange(option.value)}
        >
          {option.label}
        </button>
      ))}
    </div>
  );
}
