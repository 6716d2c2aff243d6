/* SPDX-License-Identifier: Apache-2.0 */
import './shell.css';
import type { ComponentChildren } from 'preact';
import { useEffect, useErrorBoundary } from 'preact/hooks';
import { Button } from '../components/Button';
import { Empty, ErrorNotice } from '../components/States';
import { Toasts } from '../components/Toasts';
import { asApiError } from '../lib/api';
import { href, useRoute } from '../lib/router';
import { toggleTheme, useTheme } from '../lib/theme';
import { views, type View } from '../views';
import { HealthBanner, HealthButton, useHealthPolling } from './Health';
import { ShortcutsButton, useShortcuts } from './Shortcuts';

/** The search that views of traces share, so that moving between them keeps it. */
const SCOPE_PARAMS = ['filter', 'site', 'after', 'before', 'tz'];

function TopBar({ active }: { active: View | undefined }) {
  const { params } = useRoute();
  const dark = useTheme() === 'dark';
  const scope = Object.fromEntries(SCOPE_PARAMS.map((name) => [name, params[name]]));
  return (
    <header class="top-bar">
      <a class="brand" href="#/">
        <img src="assets/icon.svg" alt="" width={18} height={18} />
        xprof
      </a>
      <nav aria-label="Views">
        {views.map((view) => (
          <a
            key={view.id}
            href={href(view.id, view.scoped && active?.scoped ? scope : {})}
            aria-current={view === active ? 'page' : undefined}
          >
            {view.title}
          </a>
        ))}
      </nav>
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
  const view = route.view ? views.find(({ id }) => id === route.view) : views[0];
  const page = [view?.id, ...route.path].join('/');
  useHealthPolling();
  useShortcuts();
  useEffect(() => {
    document.title = `${view?.title ?? 'Not found'} · xprof`;
    scrollTo(0, 0);
  }, [view, page]);

  return (
    <>
      <TopBar active={view} />
      <main class="stack">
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
