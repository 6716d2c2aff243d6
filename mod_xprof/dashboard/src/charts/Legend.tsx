/* SPDX-License-Identifier: Apache-2.0 */
import './charts.css';
import type { ComponentChildren } from 'preact';

/** The colour is a token such as "--database". */
export function Swatch({ color }: { color: string }) {
  return <span class="swatch" style={{ background: `var(${color})` }} />;
}

interface Props {
  items: readonly { label: string; color: string }[];
  /** With these two, a click on an item hides or shows it. */
  hidden?: readonly string[];
  onToggle?: (label: string) => void;
}

export function Legend({ items, hidden = [], onToggle }: Props) {
  return (
    <div class="legend">
      {items.map(({ label, color }) => {
        const content = [<Swatch color={color} />, label];
        if (!onToggle) return <span key={label}>{content}</span>;
        const shown = !hidden.includes(label);
        return (
          <button key={label} type="button" aria-pressed={shown} onClick={() => onToggle(label)}>
            {content}
          </button>
        );
      })}
    </div>
  );
}

export function ChartHeader({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <figcaption class="chart-header">
      <strong class="truncate">{title}</strong>
      {children}
    </figcaption>
  );
}
