/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Badge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { AtPlace, StackTrace } from '../../components/Code';
import { Page } from '../../components/Page';
import { Properties } from '../../components/Stat';
import { Empty, Loaded, Notice } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { getJson } from '../../lib/api';
import { formatMs, NONE, plural } from '../../lib/format';
import { setParams } from '../../lib/router';
import { shortName } from '../../lib/url';
import { useLoader } from '../../lib/useApi';
import { traceLink, useSelection } from '../../search/selection';
import { SitePicker } from '../../search/SitePicker';
import { SLOW_MS, withEnded, type Listed, type Running } from './model';

const REFRESH_MS = 1000;
const HUNG_MS = 10_000;
/** Running PHP is sampled far more often than this. */
const OLD_STACK_MS = 1000;

function Elapsed({ request: { elapsed_ms: ms, ended, origin } }: { request: Listed }) {
  const tone = ms >= HUNG_MS ? 'text-bad' : ms >= SLOW_MS ? 'text-warn' : undefined;
  // Nobody waits for a job, so a long one is no alarm.
  return (
    <strong class={ended ? 'muted' : origin === 'job' ? undefined : tone}>{formatMs(ms)}</strong>
  );
}

function hasOldStack({ stack_age_ms }: Listed): boolean {
  return (stack_age_ms ?? 0) >= OLD_STACK_MS;
}

function Doing({ request }: { request: Listed }) {
  const { id, activity, phase, ended } = request;
  if (ended) {
    return (
      <span class="row">
        <Badge>Ended</Badge>
        <a href={traceLink(id)}>Open trace</a>
      </span>
    );
  }
  // PHP runs on during a span, so a span does not explain an old stack.
  if (hasOldStack(request) && (!activity || activity.kind === 'span')) {
    return <Badge tone="warn">Stack is {formatMs(request.stack_age_ms)} old</Badge>;
  }
  if (!activity) return <Badge>{phase}</Badge>;
  return (
    <span class="row">
      <Badge tone="warn">
        {activity.kind} for {formatMs(activity.elapsed_ms)}
      </Badge>
      <code class="truncate">{activity.detail}</code>
    </span>
  );
}

function Where({ request }: { request: Listed }) {
  const { cause } = request;
  if (!cause) return <span class="muted none">{NONE}</span>;
  return (
    <AtPlace place={cause}>
      {hasOldStack(request) && <span class="muted">last seen in </span>}
      <code>{cause.function}</code>
    </AtPlace>
  );
}

const COLUMNS: Column<Listed>[] = [
  {
    title: 'Running for',
    width: 104,
    numeric: true,
    cell: (request) => <Elapsed request={request} />,
    sortBy: ({ elapsed_ms }) => elapsed_ms,
  },
  {
    title: 'Request',
    cell: (request) => [<span class="muted">{request.method} </span>, shortName(request)],
  },
  { title: 'Doing', cell: (request) => <Doing request={request} /> },
  { title: 'In', roomy: true, cell: (request) => <Where request={request} /> },
  { title: 'Client', width: 130, minor: true, cell: ({ clientip }) => clientip },
];

function requestDetail(request: Listed) {
  const { id, url, clientip, pid, activity, stack, frames, cause, ended } = request;
  return (
    <div class="stack">
      <Properties
        items={[
          [request.origin === 'job' ? 'Job' : 'URL', url],
          ['Client', clientip || NONE],
          [
            'So far',
            `${plural(request.db_count, 'query', 'queries')}, ${plural(request.remote_count, 'remote call')}`,
          ],
          ['Process', pid],
          ['Trace', <a href={traceLink(id)}>{ended ? 'Open trace' : 'Open when it ends'}</a>],
        ]}
      />
      {activity?.detail && <pre>{activity.detail}</pre>}
      {!ended && hasOldStack(request) && (
        <Notice tone="warn">
          PHP was last seen here {formatMs(request.stack_age_ms)} ago, and may have moved on. It is
          probably blocked in a built-in function, such as a read from a file. The trace will name
          that function.
        </Notice>
      )}
      <StackTrace stack={stack} frames={frames} culprit={cause?.function} />
    </div>
  );
}

export function NowView() {
  const { site } = useSelection();
  const [frozen, setFrozen] = useState(false);
  const [unfolded] = useState(new Set<string>());
  // A new key starts the list again, without the requests that have ended.
  const [clearings, setClearings] = useState(0);
  const resource = useLoader<Listed[]>(
    `inflight ${clearings}`,
    async (signal, last = []) => {
      const { requests } = await getJson<{ requests: Running[] }>('api/inflight', {}, { signal });
      return withEnded(requests, last, unfolded);
    },
    { refreshMs: REFRESH_MS, paused: frozen },
  );

  function list(all: Listed[]) {
    const requests = all.filter(({ vhost }) => !site || vhost === site);
    const ended = requests.filter((request) => request.ended).length;
    const jobs = requests.filter((request) => !request.ended && request.origin === 'job').length;
    const running = plural(requests.length - ended - jobs, 'request');
    const clear = (
      <Button small disabled={frozen} onClick={() => setClearings(clearings + 1)}>
        Clear {ended} ended
      </Button>
    );
    return (
      <Card
        flush
        title={`${running}${jobs > 0 ? ` and ${plural(jobs, 'job')}` : ''} in flight`}
        actions={ended > 0 && clear}
      >
        <Table
          label="Requests in flight"
          columns={COLUMNS}
          rows={requests}
          rowKey={({ id }) => id}
          detail={requestDetail}
          onUnfold={({ id }, open) => (open ? unfolded.add(id) : unfolded.delete(id))}
          empty={
            <Empty
              icon="check"
              title={site ? `Nothing is running on ${site}` : 'Nothing is running'}
            >
              A request that hangs shows here, with its stack, before it ends.
            </Empty>
          }
        />
      </Card>
    );
  }

  const actions = (
    <>
      <SitePicker site={site} onChange={(value) => setParams({ site: value })} />
      <Button icon={frozen ? 'play' : 'pause'} onClick={() => setFrozen(!frozen)}>
        {frozen ? 'Go live' : 'Freeze'}
      </Button>
    </>
  );
  return (
    <Page
      title="Now"
      subtitle="Requests and jobs in flight, and what each is doing"
      resource={resource}
      actions={actions}
    >
      <Loaded resource={resource}>{list}</Loaded>
    </Page>
  );
}
