/* SPDX-License-Identifier: Apache-2.0 */
import './profile.css';
import { useEffect, useState } from 'preact/hooks';
import { Card } from '../../components/Card';
import { Page } from '../../components/Page';
import { Empty, ErrorNotice, Loaded } from '../../components/States';
import { apiUrl, asApiError } from '../../lib/api';
import type { Params } from '../../lib/params';
import { href, navigate, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { startSession, type ProfEvent, type Results } from './api';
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
      {running && <Countdown key={running.name} session={running} />}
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
  const [starting, setStarting] = useState(false);
  const [refusal, setRefusal] = useState<Error | undefined>(undefined);

  async function start(params: Params) {
    setStarting(true);
    setRefusal(undefined);
    try {
      const result = await startSession(params);
      results.reload();
      navigate(href('profile', { result }));
    } catch (error) {
      results.reload();
      setRefusal(asApiError(error));
    }
    setStarting(false);
  }

  const busy = starting || Boolean(results.data?.running);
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
              busy={busy}
              onStart={(params) => void start(params)}
            />
          )}
        </Loaded>
      </Card>
      {refusal && <ErrorNotice error={refusal} />}
      <Loaded resource={results}>{(data) => <Outcome {...data} stale={results.loading} />}</Loaded>
    </Page>
  );
}
