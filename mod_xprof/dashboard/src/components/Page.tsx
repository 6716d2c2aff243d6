/* SPDX-License-Identifier: Apache-2.0 */
import './surfaces.css';
import type { ComponentChildren } from 'preact';
import type { Resource } from '../lib/useApi';
import { DataAge } from './DataAge';
import { Icon } from './Icon';

interface Props {
  title: ComponentChildren;
  subtitle?: ComponentChildren;
  /** The list that this page is an item of. */
  back?: { href: string; label: string };
  /** The view's main data, whose age the heading shows. */
  resource?: Resource<unknown>;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

/** The frame of a view: its heading, then its children in a column. */
export function Page({ title, subtitle, back, resource, actions, children }: Props) {
  return (
    <div class="stack">
      <header class="page-header">
        {back && (
          <a class="page-back" href={back.href}>
            {back.label}
            <Icon name="chevronRight" />
          </a>
        )}
        <h1 class="truncate">{title}</h1>
        <p class="muted truncate grow">{subtitle}</p>
        {resource && <DataAge resource={resource} />}
        {actions && <div class="row wrap">{actions}</div>}
      </header>
      {children}
    </div>
  );
}
