/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect } from 'preact/hooks';
import { Badge, StatusBadge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { FindingBadge } from '../../components/Findings';
import { LayerBar } from '../../components/Layers';
import { Page } from '../../components/Page';
import { Empty, ErrorNotice, Notice } from '../../components/States';
import { linked, Table, type Column } from '../../components/Table';
import { allOf, equals } from '../../lib/filter';
import { formatBytes, formatCount, formatMs, formatTime, NONE, plural } from '../../lib/format';
import { href, hrefWith, useRoute } from '../../lib/router';
import { splitUrl } from '../../lib/url';
import { useApi } from '../../lib/useApi';
import { useScope, type Scope } from '../../search/scope';
import { hasBadFilter, Results, ScopeBar } from '../../search/ScopeBar';
import { LatencyScatter } from './LatencyScatter';
import type { Scatter, Summary, TracePage } from './model';

const RETRY_EMPTY_MS = 2000;

const traceLink = ({ id }: Summary) => href(['traces', id]);

function RequestCell({ trace, withHost }: { trace: Summary; withHost: boolean }) {
  return (
    <span class="row">
      <a class="quiet truncate" href={traceLink(trace)} title={trace.url}>
        <span class="muted">
          {trace.method} {withHost && trace.vhost}
        </span>
        {splitUrl(trace.url).path}
      </a>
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
  const { duration_ms, db_ms, remote_ms, wait_ms } = trace;
  const rest = Math.max(duration_ms - db_ms - remote_ms - wait_ms, 0);
  // A summary does not split the rest; only a request that ran PHP has a peak of memory.
  const [php_ms, httpd_ms] = trace.memory > 0 ? [rest, 0] : [0, rest];
  return <LayerBar layers={{ php_ms, db_ms, remote_ms, wait_ms, httpd_ms }} fullMs={fullMs} />;
}

function traceColumns(traces: Summary[], scope: Scope): Column<Summary>[] {
  const withHost = new Set(traces.map(({ vhost }) => vhost)).size > 1;
  const longest = Math.max(...traces.map(({ duration_ms }) => duration_ms));
  const timeWidth = 22 + 8 * formatTime(traces.at(-1)?.start).length;
  const fromClient = (ip: string) =>
    hrefWith({ filter: allOf(scope.filter, equals('http.clientip', ip)), cursor: '' });
  const figure = (
    title: string,
    key: 'duration_ms' | 'db_count' | 'db_ms' | 'cpu_ms' | 'memory',
    format: (value: number) => string,
  ): Column<Summary> => ({
    title,
    width: 82,
    numeric: true,
    cell: (trace) => (trace[key] ? format(trace[key]) : NONE),
    sortBy: (trace) => trace[key],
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
      width: 62,
      cell: ({ status }) => <StatusBadge status={status} />,
      sortBy: ({ status }) => status,
    },
    { title: 'Request', cell: (trace) => <RequestCell trace={trace} withHost={withHost} /> },
    figure('Duration', 'duration_ms', formatMs),
    {
      title: 'Time by layer',
      untitled: true,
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

function NoTraces({ scope }: { scope: Scope }) {
  if (!scope.params.filter && !scope.after && !scope.before) {
    return (
      <Empty icon="list" title="No traces yet">
        Every PHP request is traced, and any other that is slow or fails. Visit the site, and they
        appear here within seconds.
      </Empty>
    );
  }
  return (
    <Empty icon="search" title="No traces match">
      {scope.after || scope.before ? (
        <a href={hrefWith({ after: '', before: '', cursor: '' })}>Search all time</a>
      ) : (
        <a href={href('traces')}>Show every trace</a>
      )}
    </Empty>
  );
}

function TraceTable({ page, scope, cursor }: { page: TracePage; scope: Scope; cursor?: string }) {
  const { traces, next, incomplete } = page;
  const pages = (
    <>
      {cursor && (
        <Button small icon="arrowLeft" href={hrefWith({ cursor: '' })}>
          Newest
        </Button>
      )}
      {next && (
        <Button small icon="arrowRight" href={hrefWith({ cursor: next })}>
          {incomplete ? 'Search on' : 'Older'}
        </Button>
      )}
    </>
  );
  return (
    <>
      {incomplete && (
        <Notice tone="warn">
          The search reached its time limit before it had read every trace.
        </Notice>
      )}
      <Card
        flush
        title={plural(traces.length, 'trace')}
        subtitle={next && 'and more'}
        actions={pages}
      >
        <Table
          label="Traces"
          columns={traceColumns(traces, scope)}
          rows={traces}
          rowKey={({ id }) => id}
          rowHref={traceLink}
          initialSort={{ title: 'Time', descending: true }}
          empty={!next && <NoTraces scope={scope} />}
        />
      </Card>
    </>
  );
}

export function TraceList() {
  const scope = useScope();
  const { cursor } = useRoute().params;
  const list = useApi<TracePage>('api/traces', { ...scope.params, cursor });
  const hasTraces = Boolean(list.data?.traces.length);
  const scatter = useApi<Scatter>(hasTraces ? 'api/traces/scatter' : null, scope.params);
  const refresh = () => {
    list.reload();
    scatter.reload();
  };

  // Rows never move under the pointer, so only an empty list refreshes itself.
  const awaited = !list.loading && list.data?.next === null && !hasTraces && !scope.before;
  useEffect(() => {
    if (!awaited) return;
    const timer = setTimeout(list.reload, RETRY_EMPTY_MS);
    return () => clearTimeout(timer);
  }, [awaited, list.reload]);

  const { filter, site, after, before } = scope;
  const merged = (
    <Button icon="flame" href={href('flamegraph', { filter, site, after, before })}>
      Merge into a flame graph
    </Button>
  );
  return (
    <Page title="Traces" subtitle="Every request, searchable" actions={merged}>
      <ScopeBar scope={scope} unbounded invalid={hasBadFilter(list)} onRefresh={refresh} />
      <Results resource={list} params={scope.params}>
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
            <TraceTable page={page} scope={scope} cursor={cursor} />
          </>
        )}
      </Results>
    </Page>
  );
}
