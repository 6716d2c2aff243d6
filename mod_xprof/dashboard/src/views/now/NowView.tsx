/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Badge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Location, StackTrace, type Stacked } from '../../components/Code';
import { Page } from '../../components/Page';
import { Properties } from '../../components/Stat';
import { Empty, Loaded } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { formatMs, NONE, plural } from '../../lib/format';
import { href } from '../../lib/router';
import { splitUrl } from '../../lib/url';
import { useApi } from '../../lib/useApi';

interface Running extends Stacked {
  id: string;
  method: string;
  url: string;
  clientip: string;
  pid: number;
  elapsed_ms: number;
  phase: string;
  file: string | null;
  line: number | null;
  /** What it is blocked in. */
  activity: { kind: string; detail: string; elapsed_ms: number } | null;
}

const REFRESH_MS = 1000;
const SLOW_MS = 1000;
const HUNG_MS = 10_000;

function Elapsed({ ms }: { ms: number }) {
  const tone = ms >= HUNG_MS ? 'text-bad' : ms >= SLOW_MS ? 'text-warn' : undefined;
  return <strong class={tone}>{formatMs(ms)}</strong>;
}

function Doing({ request: { activity, phase } }: { request: Running }) {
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

const COLUMNS: Column<Running>[] = [
  {
    title: 'Running for',
    width: 104,
    numeric: true,
    cell: ({ elapsed_ms }) => <Elapsed ms={elapsed_ms} />,
    sortBy: ({ elapsed_ms }) => elapsed_ms,
  },
  {
    title: 'Request',
    cell: ({ method, url }) => [<span class="muted">{method} </span>, splitUrl(url).path],
  },
  { title: 'Doing', cell: (request) => <Doing request={request} /> },
  {
    title: 'In',
    cell: (request) => [
      <code>{request.stack.at(-1) ?? NONE} </code>,
      <Location file={request.file ?? ''} line={request.line ?? 0} />,
    ],
  },
  { title: 'Client', width: 130, cell: ({ clientip }) => clientip },
];

function requestDetail(request: Running) {
  const { id, url, pid, activity, stack, frames } = request;
  return (
    <div class="stack">
      <Properties
        items={[
          ['URL', url],
          ['Process', pid],
          ['Trace', <a href={href(['traces', id])}>Open when it ends</a>],
        ]}
      />
      {activity?.detail && <pre>{activity.detail}</pre>}
      <StackTrace stack={stack} frames={frames} />
    </div>
  );
}

function Requests({ requests }: { requests: Running[] }) {
  return (
    <Card flush title={`${plural(requests.length, 'request')} in flight`}>
      <Table
        label="Requests in flight"
        columns={COLUMNS}
        rows={requests}
        rowKey={({ id }) => id}
        initialSort={{ title: 'Running for', descending: true }}
        detail={requestDetail}
        empty={
          <Empty icon="check" title="Nothing is running">
            A request that hangs shows here, with its stack, before it ends.
          </Empty>
        }
      />
    </Card>
  );
}

export function NowView() {
  const resource = useApi<{ requests: Running[] }>('api/inflight', {}, { refreshMs: REFRESH_MS });
  const [frozen, setFrozen] = useState<Running[] | undefined>(undefined);
  const freeze = (
    <Button
      icon={frozen ? 'play' : 'pause'}
      onClick={() => setFrozen(frozen ? undefined : resource.data?.requests)}
    >
      {frozen ? 'Go live' : 'Freeze'}
    </Button>
  );
  return (
    <Page
      title="Now"
      subtitle="Requests in flight, and what each is doing"
      resource={resource}
      actions={freeze}
    >
      <Loaded resource={resource}>
        {({ requests }) => <Requests requests={frozen ?? requests} />}
      </Loaded>
    </Page>
  );
}
