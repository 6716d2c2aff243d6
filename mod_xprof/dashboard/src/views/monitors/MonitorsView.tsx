/* SPDX-License-Identifier: Apache-2.0 */
import './monitors.css';
import { useEffect, useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Combobox } from '../../components/Combobox';
import { Examples } from '../../components/Examples';
import { Segmented } from '../../components/Field';
import { InputProblem } from '../../components/InputProblem';
import { Page } from '../../components/Page';
import { Empty, Loaded, Notice } from '../../components/States';
import { toastError } from '../../components/Toasts';
import { post } from '../../lib/api';
import { setParams, useRoute } from '../../lib/router';
import { useAction } from '../../lib/useAction';
import { useApi } from '../../lib/useApi';
import { suggestQueries } from './completion';
import { FavouritesMenu, useFavourites } from './Favourites';
import { isMonitorOf, isPlain, mfaParams, type Monitor, type TraceStatus } from './model';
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
  const [submitted, setSubmitted] = useState('');
  // A refusal may be about the other monitors, so it goes when they or the text change.
  const { run, error } = useAction([text, ...monitors.map(({ instance }) => instance)].join());

  function submit(typed: string, replaced?: Monitor) {
    const query = typed.trim();
    if (query === '') return;
    run(async () => {
      setSubmitted(query);
      if (replaced) await post('api/mon_stop', mfaParams(replaced.mfa));
      if (replaced ?? !monitors.some((monitor) => isMonitorOf(monitor, query))) {
        await post('api/mon_start', { query });
      }
      setText((current) => (current.trim() === query ? '' : current));
      setParams({ focus: query }, { replace: true });
      onStarted();
    });
  }

  function edit(query: string) {
    setText(query);
    document.querySelector<HTMLElement>('[role=combobox]')?.focus();
  }

  useEffect(() => error && scrollTo(0, 0), [error]);
  const start = (query: string) => submit(query);
  return { text, refused: error && { query: submitted, error }, start, replace: submit, edit };
}

interface OtherQueryProps {
  wanted: string;
  monitors: Monitor[];
  onReplace: (query: string, replaced: Monitor) => void;
}

/** A function has one monitor, which may count only some calls of the function that was asked for. */
function OtherQueryNotice({ wanted, monitors, onReplace }: OtherQueryProps) {
  const running = monitors.find((monitor) => isMonitorOf(monitor, wanted));
  if (!running || !isPlain(wanted) || isPlain(running.query)) return null;
  const replace = (
    <Button small onClick={() => onReplace(wanted, running)}>
      Replace it
    </Button>
  );
  return (
    <Notice tone="warn" action={replace}>
      <code>{wanted}</code> already has a monitor with another query, <code>{running.query}</code>,
      and can have only one.
    </Notice>
  );
}

export function MonitorsView() {
  const { focus, seconds } = useRoute().params;
  const shownSeconds = WINDOWS.find(({ value }) => value === seconds)?.value ?? DEFAULT_WINDOW;
  const list = useApi<Monitor[]>('api/mon_get_all', {}, POLL);
  const status = useTraceStatus();
  const favourites = useFavourites();
  const { text, refused, start, replace, edit } = useQuery(list.data ?? [], list.reload);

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
          invalid={refused !== undefined}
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
      {focus && <OtherQueryNotice wanted={focus} monitors={list.data ?? []} onReplace={replace} />}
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
                key={monitor.instance}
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
