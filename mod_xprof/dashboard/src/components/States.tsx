/* SPDX-License-Identifier: Apache-2.0 */
import './surfaces.css';
import type { ComponentChildren } from 'preact';
import { outage } from '../lib/api';
import { classes } from '../lib/classes';
import { useSignal } from '../lib/signal';
import type { Resource } from '../lib/useApi';
import { Button } from './Button';
import { Icon, type IconName } from './Icon';

interface EmptyProps {
  icon?: IconName;
  title: string;
  /** Why there is nothing, and what to do about it. */
  children?: ComponentChildren;
}

export function Empty({ icon, title, children }: EmptyProps) {
  return (
    <div class="empty">
      {icon && <Icon name={icon} size={24} />}
      <strong>{title}</strong>
      {children && <div class="muted">{children}</div>}
    </div>
  );
}

interface NoticeProps {
  tone?: 'warn' | 'bad';
  action?: ComponentChildren;
  children: ComponentChildren;
}

export function Notice({ tone, action, children }: NoticeProps) {
  return (
    <div class={`notice ${tone ?? 'info'}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={tone ? 'alert' : 'info'} />
      <div class="grow break">{children}</div>
      {action}
    </div>
  );
}

export function ErrorNotice({ error, onRetry }: { error: Error; onRetry?: () => void }) {
  const retry = onRetry && (
    <Button small onClick={onRetry}>
      Try again
    </Button>
  );
  return (
    <Notice tone="bad" action={retry}>
      {error.message}
    </Notice>
  );
}

export function Loading({ label = 'Loading…' }: { label?: string }) {
  return (
    <div class="empty loading muted" role="status">
      {label}
    </div>
  );
}

interface LoadedProps<T> {
  resource: Resource<T>;
  children: (data: T) => ComponentChildren;
}

/** Shows a resource's loading and error states, and its data once there is some. */
export function Loaded<T>({ resource, children }: LoadedProps<T>) {
  const { data, error, loading, reload } = resource;
  // An outage has one notice, above the view.
  const unanswered = useSignal(outage) !== undefined && error?.status === 0;
  const waiting = unanswered ? <Loading label="Waiting for the server…" /> : !error && <Loading />;
  return (
    <div class={classes('stack loaded', unanswered && 'stale')} aria-busy={loading}>
      {error && !unanswered && (
        <ErrorNotice error={error} onRetry={error.mayPass ? reload : undefined} />
      )}
      {data === undefined ? waiting : children(data)}
    </div>
  );
}
