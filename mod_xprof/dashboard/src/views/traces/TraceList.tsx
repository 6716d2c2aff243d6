/* SPDX-License-Identifier: Apache-2.0 */
import { Badge, OutcomeBadge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { FindingBadge } from '../../components/Findings';
import { LayerBar } from '../../components/Layers';
import { Page } from '../../components/Page';
import { Empty, ErrorNotice, Notice } from '../../components/States';
import { linked, Table, useTableSort, type Column, type Sort } from '../../components/Table';
import { equals } from '../../lib/filter';
import { formatBytes, formatCount, formatMs, formatTime, NONE, plural } from '../../lib/format';
import { hrefWith, useRoute } from '../../lib/router';
import { shortName } from '../../lib/url';
import { useApi } from '../../lib/useApi';
import {
  apiParams,
  linkWith,
  narrowed,
  select,
  traceLink,
  useSelection,
  viewLink,
  type Selection,
} from '../../search/selection';
import { Results, SelectionBar } from '../../search/SelectionBar';
import { EraseButton } from './EraseButton';
import { LatencyScatter } from './LatencyScatter';
import type { Scatter, Summary, TracePage } from './model';

const RETRY_EMPTY_MS = 2000;

/** The columns by which the server sorts the whole window, largest first. */
const SERVER_SORTS = { start: 'Time', duration: 'Duration' } as const;

function RequestCell({ trace, withHost }: { trace: Summary; withHost: boolean }) {
  return (
    <span class="row request-cell">
      <a class="quiet truncate" href={traceLink(trace.id)} title={trace.url}>
        <span class="muted">
          {trace.method} {withHost && trace.vhost}
        </span>
        {shortName(trace)}
      </a>
      {trace.weight > 1 && (
        <Badge title={`Stands for ${plural(trace.weight, 'request')}`}>×{trace.weight}</Badge>
      )}
      {trace.partial && <Badge tone="bad">Partial</Badge>}
      {trace.fatal && <Badge tone="bad">Fatal</Badge>}
      {!trace.fatal && trace.error_count > 0 && (
        <Badge tone="bad">{plural(trace.error_count, 'error')}</Badge>
      )}
      {trace.finding_kinds.slice(0, 2).map((kind) => (
        <FindingBadge key={kind} kind={kind} />
      ))}
      {trace.finding_kinds.length > 2 && (
        <Badge tone="warn">+{trace.finding_kinds.length - 2}</Badge>
      )}
    </span>
  );
}

function DurationBar({ trace, fullMs }: { trace: Summary; fullMs: number }) {
  const { duration_ms, db_ms, cache_ms = 0, remote_ms, wait_ms } = trace;
  const rest = Math.max(duration_ms - db_ms - cache_ms - remote_ms - wait_ms, 0);
  // A summary does not split the rest; a request that ran PHP has a peak of memory, or died.
  const [php_ms, httpd_ms] = trace.memory || trace.partial ? [rest, 0] : [0, rest];
  return (
    <LayerBar layers={{ php_ms, db_ms, cache_ms, remote_ms, wait_ms, httpd_ms }} fullMs={fullMs} />
  );
}

function traceColumns(traces: Summary[], selection: Selection): Column<Summary>[] {
  const withHost = new Set(traces.map(({ vhost }) => vhost)).size > 1;
  const longest = Math.max(...traces.map(({ duration_ms }) => duration_ms));
  const timeWidth =
    22 + 8 * formatTime(Math.min(...traces.map(({ start }) => start), Date.now() / 1000)).length;
  const fromClient = (ip: string) => linkWith(narrowed(selection, equals('http.clientip', ip)));
  const figure = (
    title: string,
    key: 'duration_ms' | 'db_count' | 'db_ms' | 'cpu_ms' | 'memory',
    format: (value: number) => string,
  ): Column<Summary> => ({
    title,
    width: 82,
    numeric: true,
    cell: (trace) => (trace[key] ? format(trace[key]) : NONE),
    minor: key !== 'duration_ms',
    sortBy: (trace) => trace[key] ?? 0,
  });
  return [
    {
      title: 'Time',
      width: timeWidth,
      cell: (it) => formatTime(it.start),
      sortBy: (it) => it.start,
    },
    {
      title: 'Status',
      width: selection.origin ? 80 : 62,
      cell: (trace) => <OutcomeBadge trace={trace} />,
      sortBy: ({ status, exit_code }) => exit_code ?? status,
    },
    {
      title: 'Request',
      roomy: true,
      cell: (trace) => <RequestCell trace={trace} withHost={withHost} />,
    },
    figure('Duration', 'duration_ms', formatMs),
    {
      title: 'Time by layer',
      untitled: true,
      minor: true,
      width: 150,
      cell: (trace) => <DurationBar trace={trace} fullMs={longest} />,
    },
    figure('Queries', 'db_count', formatCount),
    figure('CPU', 'cpu_ms', formatMs),
    figure('Memory', 'memory', formatBytes),
    {
      title: 'Client',
      minor: true,
      width: 130,
      cell: ({ clientip }) => linked(fromClient(clientip), clientip),
    },
  ];
}

function NoTraces() {
  const { filter, site, after, before } = useSelection();
  if (!filter && !site && !after && !before) {
    return (
      <Empty icon="list" title="No traces yet">
        Every PHP request is traced, and any other that is slow or fails. Visit the site, and they
        appear here within seconds.
      </Empty>
    );
  }
  return (
    <Empty icon="search" title="No traces match">
      {after || before ? (
        <a href={linkWith({ after: '', before: '' })}>Search all time</a>
      ) : (
        <a href={linkWith({ filter: '', site: '' })}>Show every trace</a>
      )}
    </Empty>
  );
}

function TraceTable({ page, cursor }: { page: TracePage; cursor?: string }) {
  const { traces, next, incomplete } = page;
  const selection = useSelection();
  const [pageSort, setPageSort] = useTableSort('Traces');
  const byTime = selection.sort === 'start';

  function onSort(sort: Sort) {
    const byServer = sort.descending && Object.values<string>(SERVER_SORTS).includes(sort.title);
    if (byServer) select({ sort: sort.title === SERVER_SORTS.start ? 'start' : 'duration' });
    setPageSort(byServer ? undefined : sort);
  }

  const pages = (
    <>
      {cursor && (
        <Button small icon="arrowLeft" href={hrefWith({ cursor: '' })}>
          {byTime ? 'Newest' : 'Slowest'}
        </Button>
      )}
      {next && (
        <Button small icon="arrowRight" href={hrefWith({ cursor: next })}>
          {incomplete ? 'Search on' : byTime ? 'Older' : 'Faster'}
        </Button>
      )}
    </>
  );
  return (
    <>
      {incomplete && (
        <Notice tone="warn">
          Traces may be missing: the search reached its time limit, or a part of the store could not
          be read.
        </Notice>
      )}
      <Card
        flush
        title={plural(traces.length, 'trace')}
        subtitle={next && (pageSort ? 'and more; only this page is sorted' : 'and more')}
        actions={pages}
      >
        <Table
          label="Traces"
          columns={traceColumns(traces, selection)}
          rows={traces}
          rowKey={({ id }) => id}
          rowHref={({ id }) => traceLink(id)}
          sort={pageSort ?? { title: SERVER_SORTS[selection.sort], descending: true }}
          onSort={onSort}
          empty={!next && <NoTraces />}
        />
      </Card>
    </>
  );
}

export function TraceList() {
  const selection = useSelection();
  const params = apiParams(selection);
  const { cursor } = useRoute().params;
  // Rows never move under the pointer, so only an empty list refreshes itself.
  const isAwaited = (page?: TracePage) =>
    page?.traces.length === 0 && !page.next && !selection.before;
  const list = useApi<TracePage>(
    'api/traces',
    { ...params, sort: selection.sort, cursor },
    {
      refreshMs: (page) => (isAwaited(page) ? RETRY_EMPTY_MS : undefined),
    },
  );
  const hasTraces = Boolean(list.data?.traces.length);
  const scatter = useApi<Scatter>(hasTraces ? 'api/traces/scatter' : null, params);
  const refresh = () => {
    list.reload();
    scatter.reload();
  };
  const actions = (
    <>
      <EraseButton onErased={refresh} />
      <Button icon="flame" href={viewLink('flamegraph')}>
        Merge into a flame graph
      </Button>
    </>
  );

  return (
    <Page title="Traces" subtitle="Every request, searchable" resource={list} actions={actions}>
      <SelectionBar resource={list} onRefresh={refresh} />
      <Results resource={list} params={params}>
        {(page) => (
          <>
            {hasTraces && (
              <Card>
                <div class="scatter">
                  {scatter.error && <ErrorNotice error={scatter.error} onRetry={scatter.reload} />}
                  {scatter.data && <LatencyScatter scatter={scatter.data} />}
                </div>
              </Card>
            )}
            <TraceTable page={page} cursor={cursor} />
          </>
        )}
      </Results>
    </Page>
  );
}
