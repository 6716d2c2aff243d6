/* SPDX-License-Identifier: Apache-2.0 */
import './shell.css';
import type { ComponentChildren } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { Button } from '../components/Button';
import { Icon } from '../components/Icon';
import { Popover } from '../components/Popover';
import { Empty, ErrorNotice } from '../components/States';
import { Toasts } from '../components/Toasts';
import { asApiError } from '../lib/api';
import { useHealth } from '../lib/health';
import { useRoute } from '../lib/router';
import { toggleTheme, useTheme } from '../lib/theme';
import { viewLink } from '../search/selection';
import { allowedViews, type View } from '../views';
import { HealthBanner, HealthButton, useHealthPolling } from './Health';
import { ShortcutsButton, useShortcuts } from './Shortcuts';
import { useScrollMemory } from './useScrollMemory';

function ViewLinks({ active, onPick }: { active: View | undefined; onPick?: () => void }) {
  return (
    <nav aria-label="Views">
      {allowedViews().map((view) => (
        <a
          key={view.id}
          href={viewLink(view.id)}
          aria-current={view === active ? 'page' : undefined}
          onClick={onPick}
        >
          {view.title}
        </a>
      ))}
    </nav>
  );
}

/** Takes the place of the row of links in a narrow window. */
function ViewMenu({ active }: { active: View | undefined }) {
  const children = [active?.title ?? 'Views', <Icon name="chevronDown" size={12} />];
  return (
    <div class="view-menu grow">
      <Popover align="left" button={{ title: 'Views', children }}>
        {(close) => <ViewLinks active={active} onPick={close} />}
      </Popover>
    </div>
  );
}

function TopBar({ active }: { active: View | undefined }) {
  const dark = useTheme() === 'dark';
  return (
    <header class="top-bar">
      <a class="brand" href={viewLink('')}>
        <img src="assets/icon.svg" alt="" width={18} height={18} />
        xprof
      </a>
      <ViewLinks active={active} />
      <ViewMenu active={active} />
      <HealthButton />
      <ShortcutsButton />
      <Button
        variant="ghost"
        icon={dark ? 'sun' : 'moon'}
        title={dark ? 'Light theme' : 'Dark theme'}
        onClick={toggleTheme}
      />
    </header>
  );
}

/** Keeps the top bar working when a view throws. */
function ViewBoundary({ children }: { children: ComponentChildren }) {
  const [error, retry] = useErrorBoundary((thrown) => console.error(thrown)) as [
    unknown,
    () => void,
  ];
  if (!error) return <>{children}</>;
  const message = `This view could not be shown: ${asApiError(error).message}`;
  return <ErrorNotice error={new Error(message)} onRetry={retry} />;
}

export function App() {
  const route = useRoute();
  useHealth();
  const views = allowedViews();
  const view = route.view ? views.find(({ id }) => id === route.view) : views[0];
  const page = [view?.id, ...route.path].join('/');
  useHealthPolling();
  useShortcuts();
  useScrollMemory(page);
  useEffect(() => {
    document.title = `${view?.title ?? 'Not found'} · xprof`;
  }, [view]);

  // As after a page load, Tab and a screen reader go on from the top of the new page.
  const main = useRef<HTMLElement>(null);
  const lastPage = useRef(page);
  useLayoutEffect(() => {
    if (page !== lastPage.current) main.current?.focus({ preventScroll: true });
    lastPage.current = page;
  }, [page]);

  return (
    <>
      <TopBar active={view} />
      <main class="stack" ref={main} tabIndex={-1}>
        <HealthBanner />
        <ViewBoundary key={page}>
          {view ? (
            <view.component />
          ) : (
            <Empty icon="search" title="There is no such page">
              <a href="#/">Go to the start</a>
            </Empty>
          )}
        </ViewBoundary>
      </main>
      <Toasts />
    </>
  );
}
