/* SPDX-License-Identifier: Apache-2.0 */
import './monitors.css';
import { useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Combobox } from '../../components/Combobox';
import { Examples } from '../../components/Examples';
import { Segmented } from '../../components/Field';
import { InputProblem } from '../../components/InputProblem';
import { Page } from '../../components/Page';
import { Empty, Loaded, Notice } from '../../components/States';
import { toastError } from '../../components/Toasts';
import { asApiError, post, type ApiError } from '../../lib/api';
import { setParams, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { suggestQueries } from './completion';
import { FavouritesMenu, useFavourites } from './Favourites';
import { isMonitorOf, mfaParams, type Monitor, type TraceStatus } from './model';
import { MonitorCard } from './MonitorCard';
import { FIRST_EXAMPLES, QueryHelp } from './QueryHelp';

const POLL = { refreshMs: 1000 };
const WINDOWS = [
  { value: '60', label: '1 min' },
  { value: '120', label: '2 min' },
  { value: '300', label: '5 min' },
  { value: '600', label: '10 min' },
];
const DEFAULT_WINDOW = '120';

function useTraceStatus() {
  type Reply = { status: TraceStatus; message?: string };
  const { data, reload } = useApi<Reply>('api/trace_status', {}, POLL);
  const paused = data?.status === 'paused' || data?.status === 'overflow';
  const toggle = () => {
    post('api/trace_set', { spec: paused ? 'all' : 'pause' }).then(reload, toastError);
  };
  return { ...data, paused, toggle };
}

function PausedNotice({ status, message, toggle }: ReturnType<typeof useTraceStatus>) {
  const resume = (
    <Button small icon="play" onClick={toggle}>
      Resume
    </Button>
  );
  return (
    <Notice tone="warn" action={resume}>
      {status === 'overflow' ? (
        <>
          <strong>Overflow.</strong> {message ?? 'Monitoring cost the site too much, and paused.'}
        </>
      ) : (
        'Monitoring is paused, for everyone. The site pays nothing for it meanwhile.'
      )}
    </Notice>
  );
}

/** The query being typed, and the server's answer to the last one submitted. */
function useQuery(monitors: Monitor[], onStarted: () => void) {
  const [text, setText] = useState('');
  const [refused, setRefused] = useState<{ query: string; error: ApiError } | null>(null);

  function show(query: string) {
    setText((typed) => (typed.trim() === query ? '' : typed));
    setRefused(null);
    setParams({ focus: query }, { replace: true });
    onStarted();
  }

  function start(typed: string) {
    const query = typed.trim();
    if (query === '') return;
    if (monitors.some((monitor) => isMonitorOf(monitor, query))) {
      show(query);
      return;
    }
    post('api/mon_start', { query }).then(
      () => show(query),
      (error: unknown) => {
        setRefused({ query, error: asApiError(error) });
        scrollTo(0, 0);
      },
    );
  }

  function edit(query: string) {
    setText(query);
    setRefused(null);
    document.querySelector<HTMLElement>('[role=combobox]')?.focus();
  }

  return { text, refused, start, edit };
}

export function MonitorsView() {
  const { focus, seconds } = useRoute().params;
  const shownSeconds = WINDOWS.find(({ value }) => value === seconds)?.value ?? DEFAULT_WINDOW;
  const list = useApi<Monitor[]>('api/mon_get_all', {}, POLL);
  const status = useTraceStatus();
  const favourites = useFavourites();
  const { text, refused, start, edit } = useQuery(list.data ?? [], list.reload);

  const stop = ({ mfa }: Monitor) => {
    post('api/mon_stop', mfaParams(mfa)).then(list.reload, toastError);
  };
  const actions = (
    <>
      <Segmented
        label="Time shown"
        value={shownSeconds}
        options={WINDOWS}
        onChange={(value) => setParams({ seconds: value }, { replace: true })}
      />
      <Button icon={status.paused ? 'play' : 'pause'} onClick={status.toggle}>
        {status.paused ? 'Resume' : 'Pause'}
      </Button>
    </>
  );

  return (
    <Page
      title="Monitors"
      subtitle="Any function's latency, live, across every worker"
      resource={list}
      actions={actions}
    >
      <div class="row wrap">
        <Combobox
          label="Function to monitor"
          placeholder="A PHP function or method, an httpd hook, or “request”"
          icon="pulse"
          value={text}
          invalid={refused !== null}
          onInput={edit}
          onSubmit={start}
          suggest={suggestQueries}
        />
        <Button variant="primary" onClick={() => start(text)}>
          Monitor
        </Button>
        <FavouritesMenu favourites={favourites} onPick={start} />
        <QueryHelp onPick={edit} />
      </div>
      {refused && (
        <InputProblem
          message={refused.error.message}
          column={refused.error.column}
          text={refused.query}
        />
      )}
      {status.paused && <PausedNotice {...status} />}
      <Loaded resource={list}>
        {(monitors) =>
          monitors.length === 0 ? (
            <Card>
              <Empty icon="pulse" title="Nothing is being monitored">
                <div class="stack">
                  Name a function above, or try one of these. No restart is needed.
                  <Examples examples={FIRST_EXAMPLES} onPick={start} />
                </div>
              </Empty>
            </Card>
          ) : (
            monitors.map((monitor) => (
              <MonitorCard
                key={monitor.query}
                seconds={Number(shownSeconds)}
                paused={status.paused}
                focused={focus !== undefined && isMonitorOf(monitor, focus)}
                onStart={start}
                onStop={() => stop(monitor)}
                {...{ monitor, monitors, favourites }}
              />
            ))
          )
        }
      </Loaded>
    </Page>
  );
}
