/* SPDX-License-Identifier: Apache-2.0 */
import './surfaces.css';
import type { ComponentChildren } from 'preact';

/** A strip of headline figures. */
export function Stats({ children }: { children: ComponentChildren }) {
  return <dl class="stats">{children}</dl>;
}

interface Props {
  label: string;
  value: ComponentChildren;
  detail?: ComponentChildren;
  href?: string;
}

export function Stat({ label, value, detail, href }: Props) {
  return (
    <div class="stat">
      <dt class="field-label">{label}</dt>
      <dd>
        <a class="stat-value quiet" href={href}>
          {value}
        </a>
        {detail && <span class="stat-detail muted small">{detail}</span>}
      </dd>
    </div>
  );
}

/** A thin bar for a share from 0 to 1. The colour is a token such as "--database". */
export function Meter({ share, color = '--series-1' }: { share: number; color?: string }) {
  const width = `${Math.min(Math.max(share || 0, 0), 1) * 100}%`;
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width, background: `var(${color})` }} />
    </span>
  );
}

/** Names and their values, in two columns. */
export function Properties({ items }: { items: [string, ComponentChildren][] }) {
  return (
    <dl class="properties">
      {items.map(([name, value], index) => (
        <div key={index}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
