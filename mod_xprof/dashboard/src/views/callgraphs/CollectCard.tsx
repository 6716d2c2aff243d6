/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Field } from '../../components/Field';
import { ErrorNotice, Notice } from '../../components/States';
import { post, request } from '../../lib/api';
import { formatCount, plural } from '../../lib/format';
import { useRoute } from '../../lib/router';
import { splitUrl } from '../../lib/url';
import { useAction } from '../../lib/useAction';
import { useApi } from '../../lib/useApi';
import type { Labels } from './model';
import { exploreLink } from './selection';

const ROUTE = 'api/callgraphs/collect';
const REFRESH_MS = 1000;

interface Target {
  url: string;
  endpoint: string;
}

interface Collection extends Target {
  state: 'idle' | 'armed' | 'done' | 'expired' | 'cancelled';
  count: number;
  remaining: number;
  /** PHP requests that came meanwhile, and did not match. */
  unmatched: number;
  /** They select this collection's graphs. */
  labels: Labels | null;
  /** The unfinished collection that this one ended. Only the reply to placing it says. */
  replaced?: Target;
  collected: number;
  failed: number;
  /** XProfCallGraph, in percent. */
  share: number;
  message: string | null;
}

function which({ url, endpoint }: Target): string {
  return endpoint ? ` to ${endpoint}` : url ? ` whose URL contains ${url}` : '';
}

function whyWaiting({ unmatched, remaining, count }: Collection): string {
  if (remaining < count) return 'Waiting for more.';
  if (unmatched === 0) return 'Waiting for traffic: no PHP request has come yet.';
  return `No match among ${plural(unmatched, 'PHP request')} so far.`;
}

function describe(collection: Collection): string {
  const { state, count, collected, failed } = collection;
  const progress = `${formatCount(collected)} of ${plural(count, 'request')}${which(collection)}.`;
  const lost = failed > 0 ? ` ${formatCount(failed)} could not be recorded.` : '';
  if (state === 'armed') return `${whyWaiting(collection)} Collected ${progress}${lost}`;
  return `${state === 'done' ? 'Collected' : 'Stopped after'} ${progress}${lost}`;
}

export function CollectCard({ onCollected }: { onCollected: () => void }) {
  const { collect = '', endpoint, like } = useRoute().params;
  const example = useApi<{ url: string }>(like ? `api/traces/${encodeURIComponent(like)}` : null);
  const url = example.data ? splitUrl(example.data.url).path : collect;
  const { data: collection, reload } = useApi<Collection>(ROUTE, {}, { refreshMs: REFRESH_MS });
  const [placed, setPlaced] = useState<Collection | undefined>(undefined);
  const name = collection?.labels?.collection;
  const { run, error } = useAction(`${name ?? ''} ${collection?.message ?? ''}`);
  const isArmed = collection?.state === 'armed';
  const collected = collection?.collected;
  useEffect(() => {
    if (collected) onCollected();
  }, [collected, onCollected]);

  function arm(event: SubmitEvent) {
    const form = new FormData(event.currentTarget as HTMLFormElement);
    event.preventDefault();
    run(async () => {
      const { text } = await post(ROUTE, Object.fromEntries(form) as Record<string, string>);
      setPlaced(JSON.parse(text) as Collection);
      reload();
    });
  }
  const cancel = () => run(() => request(ROUTE, {}, { method: 'DELETE' }).then(reload));
  const actions = (
    <>
      {collection?.labels && collection.collected > 0 && (
        <Button small icon="graph" href={exploreLink({ labels: collection.labels })}>
          Open
        </Button>
      )}
      {isArmed && (
        <Button small onClick={cancel}>
          Cancel
        </Button>
      )}
    </>
  );
  const replaced = placed?.labels?.collection === name ? placed?.replaced : undefined;

  return (
    <Card title="Collect" subtitle="From the next PHP requests on this server">
      <div class="stack">
        <form class="collect-form" onSubmit={arm}>
          {endpoint ? (
            <Field label="Endpoint, or a URL">
              <input class="input" name="endpoint" defaultValue={endpoint} />
            </Field>
          ) : (
            <Field label="URL contains">
              <input key={url} class="input" name="url" placeholder="Any URL" defaultValue={url} />
            </Field>
          )}
          <Field label="Requests">
            <input class="input" name="count" type="number" min={1} max={1000} defaultValue="5" />
          </Field>
          <Button icon="play" submit>
            {isArmed ? 'Collect instead' : 'Collect'}
          </Button>
        </form>
        {error && <ErrorNotice error={error} />}
        {!error && collection?.message && <Notice tone="warn">{collection.message}</Notice>}
        {replaced && (
          <Notice tone="warn">
            This ended an unfinished collection of requests{which(replaced)}.
          </Notice>
        )}
        {collection && collection.state !== 'idle' ? (
          <Notice action={actions}>{describe(collection)}</Notice>
        ) : (
          <p class="muted small">
            {collection?.share
              ? `XProfCallGraph also collects from ${collection.share}% of all PHP requests.`
              : 'To collect all the time, set XProfCallGraph 1%.'}
          </p>
        )}
      </div>
    </Card>
  );
}
