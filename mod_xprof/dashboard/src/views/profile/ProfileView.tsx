/* SPDX-License-Identifier: Apache-2.0 */
import './profile.css';
import { useEffect, useState } from 'preact/hooks';
import { Card } from '../../components/Card';
import { Page } from '../../components/Page';
import { Empty, ErrorNotice, Loaded, Notice } from '../../components/States';
import { apiUrl } from '../../lib/api';
import type { Params } from '../../lib/params';
import { href, navigate, useRoute } from '../../lib/router';
import { useAction } from '../../lib/useAction';
import { useApi } from '../../lib/useApi';
import { startSession, stopSession, type ProfEvent, type Results, type Started } from './api';
import { Countdown } from './Countdown';
import { ResultCard } from './ResultCard';
import { ResultList } from './ResultList';
import { SessionForm } from './SessionForm';

const POLL_IDLE_MS = 3000;
const POLL_RUNNING_MS = 500;

function Outcome({ running, results, stale }: Results & { stale: boolean }) {
  const { result: wanted } = useRoute().params;
  const name = wanted ?? (running ? undefined : results.find(({ error }) => !error)?.name);
  // A session that has just been started is not yet in a list that is being loaded again.
  const awaited = name === running?.name || (stale && !results.some((done) => done.name === name));
  useEffect(() => scrollTo(0, 0), [wanted]);
  return (
    <>
      {name !== undefined && !awaited && <ResultCard key={name} name={name} />}
      {results.length > 0 && <ResultList results={results} shown={name} />}
      {results.length === 0 && !running && name === undefined && (
        <Card>
          <Empty icon="flame" title="No profiles yet">
            Start one above while the site has traffic, or run <code>curl {apiUrl('prof')}</code>
          </Empty>
        </Card>
      )}
    </>
  );
}

export function ProfileView() {
  const events = useApi<{ events: ProfEvent[] }>('prof/events');
  const results = useApi<Results>(
    'prof/results',
    {},
    {
      refreshMs: (data) => (data?.running ? POLL_RUNNING_MS : POLL_IDLE_MS),
    },
  );
  const running = results.data?.running;
  const shown = useRoute().params.result;
  const [started, setStarted] = useState<Started | undefined>(undefined);
  const action = useAction(running?.name);

  function start(params: Params) {
    action.run(async () => {
      const reply = await startSession(params).finally(results.reload);
      setStarted(reply);
      navigate(href('profile', { result: reply.result }));
    });
  }
  const stop = () => action.run(() => stopSession().finally(results.reload));

  return (
    <Page
      title="Profile"
      subtitle="Every worker of this server, with PHP and C in one stack"
      resource={results}
    >
      <Card>
        <Loaded resource={events}>
          {(data) => (
            <SessionForm
              events={data.events}
              busy={action.busy || Boolean(running)}
              onStart={start}
            />
          )}
        </Loaded>
      </Card>
      {action.error && <ErrorNotice error={action.error} />}
      {started?.result === shown &&
        started?.notes.map((note) => (
          <Notice key={note} tone="warn">
            {note}
          </Notice>
        ))}
      {running && <Countdown key={running.name} session={running} onStop={stop} />}
      <Loaded resource={results}>{(data) => <Outcome {...data} stale={results.loading} />}</Loaded>
    </Page>
  );
}
