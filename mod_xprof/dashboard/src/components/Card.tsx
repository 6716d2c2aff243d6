/* SPDX-License-Identifier: Apache-2.0 */
import './surfaces.css';
import type { ComponentChildren } from 'preact';
import { classes } from '../lib/classes';

interface Props {
  title?: ComponentChildren;
  subtitle?: ComponentChildren;
  actions?: ComponentChildren;
  /** No padding: for a table that runs from edge to edge. */
  flush?: boolean;
  children?: ComponentChildren;
}

export function Card({ title, subtitle, actions, flush, children }: Props) {
  return (
    <section class="card" aria-label={typeof title === 'string' ? title : undefined}>
      {(title ?? actions) && (
        <header class="card-header">
          {title && <h2 class="truncate">{title}</h2>}
          <span class="muted small truncate grow">{subtitle}</span>
          {actions && <div class="row">{actions}</div>}
        </header>
      )}
      <div class={classes('card-body', flush && 'flush')}>{children}</div>
    </section>
  );
}
