/* SPDX-License-Identifier: Apache-2.0 */
import './controls.css';
import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';
import { formatCount } from '../lib/format';

export interface Tab<T> {
  id: T;
  label: string;
  count?: number;
}

interface Props<T> {
  label: string;
  tabs: readonly Tab<T>[];
  active: T;
  onChange: (id: T) => void;
  /** The active tab's content. */
  children?: ComponentChildren;
}

export function Tabs<T extends string>({ label, tabs, active, onChange, children }: Props<T>) {
  const prefix = useId();

  function moveWithArrows(event: KeyboardEvent) {
    const at = tabs.findIndex((tab) => tab.id === active);
    const index = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    const next = index === undefined ? undefined : tabs.at(index % tabs.length);
    if (!next) return;
    event.preventDefault();
    onChange(next.id);
    document.getElementById(prefix + next.id)?.focus();
  }

  return (
    <div class="stack">
      <div class="tabs" role="tablist" aria-label={label} onKeyDown={moveWithArrows}>
        {tabs.map((tab) => (
          <button
            key={tab.id}
            id={prefix + tab.id}
            type="button"
            role="tab"
            aria-selected={tab.id === active}
            tabIndex={tab.id === active ? 0 : -1}
            onClick={() => onChange(tab.id)}
          >
            {tab.label}
            {tab.count !== undefined && <span class="tab-count">{formatCount(tab.count)}</span>}
          </button>
        ))}
      </div>
      <div class="stack" role="tabpanel" aria-labelledby={prefix + active}>
        {children}
      </div>
    </div>
  );
}
