/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Field } from '../../components/Field';
import { ErrorNotice, Notice } from '../../components/States';
import { asApiError, post, request } from '../../lib/api';
import { formatCount, plural } from '../../lib/format';
import { useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';

const ROUTE = 'api/callgraphs/collect';
const REFRESH_MS = 1000;

interface Order {
  state: 'idle' | 'armed' | 'done' | 'expired' | 'cancelled';
  url: string;
  endpoint: string;
  count: number;
  collected: number;
  failed: number;
  /** XProfCallGraph, in percent. */
  share: number;
  message: string | null;
}

function describe({ state, url, endpoint, count, collected, failed }: Order): string {
  const which = endpoint ? ` to ${endpoint}` : url ? ` whose URL contains ${url}` : '';
  const progress = `${formatCount(collected)} of ${plural(count, 'request')}${which}.`;
  const lost = failed > 0 ? ` ${formatCount(failed)} could not be recorded.` : '';
  if (state === 'armed') return `Waiting for traffic. Collected ${progress}${lost}`;
  return `${state === 'done' ? 'Collected' : 'Stopped after'} ${progress}${lost}`;
}

export function CollectCard({ onCollected }: { onCollected: () => void }) {
  const { collect = '', endpoint } = useRoute().params;
  const { data: order, reload } = useApi<Order>(ROUTE, {}, { refreshMs: REFRESH_MS });
  const [error, setError] = useState<Error | undefined>(undefined);
  const collected = order?.collected;
  useEffect(() => {
    if (collected) onCollected();
  }, [collected, onCollected]);

  function change(sent: Promise<unknown>) {
    setError(undefined);
    sent.then(reload, (refusal: unknown) => setError(asApiError(refusal)));
  }
  function arm(event: SubmitEvent) {
    const form = new FormData(event.currentTarget as HTMLFormElement);
    event.preventDefault();
    change(post(ROUTE, Object.fromEntries(form) as Record<string, string>));
  }
  const cancel = order?.state === 'armed' && (
    <Button small onClick={() => change(request(ROUTE, {}, { method: 'DELETE' }))}>
      Cancel
    </Button>
  );

  return (
    <Card title="Collect" subtitle="From the next PHP requests on this server">
      <div class="stack">
        <form class="collect-form" onSubmit={arm}>
          {endpoint ? (
            <Field label="Endpoint">
              <input class="input" name="endpoint" defaultValue={endpoint} />
            </Field>
          ) : (
            <Field label="URL contains">
              <input class="input" name="url" placeholder="Any URL" defaultValue={collect} />
            </Field>
          )}
          <Field label="Requests">
            <input class="input" name="count" type="number" min={1} max={1000} defaultValue="5" />
          </Field>
          <Button icon="play" submit>
            Collect
          </Button>
        </form>
        {error && <ErrorNotice error={error} />}
        {!error && order?.message && <Notice tone="warn">{order.message}</Notice>}
        {order && order.state !== 'idle' ? (
          <Notice action={cancel}>{describe(order)}</Notice>
        ) : (
          <p class="muted small">
            {order?.share
              ? `XProfCallGraph also collects from ${order.share}% of all PHP requests.`
              : 'To collect all the time, set XProfCallGraph 1%.'}
          </p>
        )}
      </div>
    </Card>
  );
}
