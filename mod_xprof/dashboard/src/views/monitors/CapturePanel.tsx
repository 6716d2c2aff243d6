/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Badge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Properties } from '../../components/Stat';
import { Table, type Column } from '../../components/Table';
import { toastError } from '../../components/Toasts';
import { getJson, post } from '../../lib/api';
import { classes } from '../../lib/classes';
import { formatTime, formatUs, NONE, plural } from '../../lib/format';
import type { Params } from '../../lib/params';
import { useLoader } from '../../lib/useApi';
import { traceLink } from '../../search/selection';
import { mfaParams, type Capture, type CapturedCall, type Monitor } from './model';

const MOST_CALLS = 1000;

/** The monitor's current capture, whoever started it. Each poll asks only for new calls. */
function useCapture(monitor: Monitor, polling: boolean) {
  async function load(signal: AbortSignal, known: Capture | undefined) {
    const params = { ...mfaParams(monitor.mfa), offset: known?.items.at(-1)?.id ?? 0 };
    const next = await getJson<Capture>('api/capture_data', params, { signal });
    const kept = next.capture_id === known?.capture_id ? known.items : [];
    return { ...next, items: [...kept, ...next.items] };
  }
  // The charts, polled beside this, report what fails.
  const { data: capture, reload } = useLoader(monitor.query, load, {
    refreshMs: (known) => (known?.has_more ? 1000 : 5000),
    paused: !polling,
  });

  const change = (route: string, params?: Params) => {
    post(route, { ...mfaParams(monitor.mfa), ...params }).then(reload, toastError);
  };
  return { capture: capture && capture.capture_id >= 0 ? capture : undefined, change };
}

const isException = ({ res }: CapturedCall) => res.startsWith('** ');

const COLUMNS: Column<CapturedCall>[] = [
  { title: 'Time', width: 84, cell: ({ time }) => formatTime(time), sortBy: ({ id }) => id },
  {
    title: 'Duration',
    width: 88,
    numeric: true,
    cell: ({ call_time }) => formatUs(call_time),
    sortBy: ({ call_time }) => call_time,
  },
  { title: 'Arguments', cell: ({ args }) => <code>{args}</code> },
  {
    title: 'Result',
    width: 300,
    cell: (call) => <code class={classes(isException(call) && 'text-bad')}>{call.res}</code>,
  },
  {
    title: 'Request',
    width: 100,
    cell: ({ trace_id }) => (trace_id ? <a href={traceLink(trace_id)}>Open trace</a> : NONE),
  },
];

function CallDetail({ call }: { call: CapturedCall }) {
  return (
    <Properties
      items={[
        ['Arguments', <pre>{call.args}</pre>],
        [isException(call) ? 'Exception' : 'Result', <pre>{call.res}</pre>],
        ['Process', call.pid],
      ]}
    />
  );
}

function Progress({ capture }: { capture: Capture }) {
  const { items, limit, threshold, has_more } = capture;
  const over = `over ${threshold} ms`;
  return (
    <span class="muted small" role="status">
      {has_more ? (
        <Badge tone="accent">{`Capturing: ${items.length} of ${limit} ${over}`}</Badge>
      ) : (
        `Captured ${plural(items.length, 'call')} ${over}`
      )}
    </span>
  );
}

export function CapturePanel({ monitor, polling }: { monitor: Monitor; polling: boolean }) {
  const { capture, change } = useCapture(monitor, polling);
  const [threshold, setThreshold] = useState('0');
  const [limit, setLimit] = useState('10');

  function start(event: Event) {
    event.preventDefault();
    change('api/capture', { threshold: Number(threshold), limit: Number(limit) });
  }

  return (
    <section class="capture" aria-label="Capture">
      <form class="row wrap" onSubmit={start}>
        <label class="row">
          Capture arguments and results of the next
          <input
            class="input"
            name="limit"
            type="number"
            required
            min={1}
            max={MOST_CALLS}
            value={limit}
            onInput={(event) => setLimit(event.currentTarget.value)}
          />
        </label>
        <label class="row">
          calls slower than
          <input
            class="input"
            name="threshold"
            type="number"
            required
            min={0}
            step="any"
            value={threshold}
            onInput={(event) => setThreshold(event.currentTarget.value)}
          />
          ms
        </label>
        <Button small submit icon="play">
          Capture
        </Button>
        <span class="grow" />
        {capture && <Progress capture={capture} />}
        {capture?.has_more && (
          <Button small icon="stop" onClick={() => change('api/capture_stop')}>
            Stop capturing
          </Button>
        )}
      </form>
      {capture && capture.items.length > 0 && (
        <Table
          key={capture.capture_id}
          label="Captured calls"
          columns={COLUMNS}
          rows={capture.items}
          rowKey={({ id }) => id}
          detail={(call) => <CallDetail call={call} />}
          pageSize={10}
        />
      )}
    </section>
  );
}
