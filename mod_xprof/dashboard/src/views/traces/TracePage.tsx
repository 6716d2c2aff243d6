/* SPDX-License-Identifier: Apache-2.0 */
import { OutcomeBadge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { ComponentsTable, type ComponentFigure } from '../../components/ComponentsTable';
import { CopyReport } from '../../components/CopyReport';
import { findingColumns, TimeShare } from '../../components/Findings';
import { FunctionActions } from '../../components/FunctionActions';
import { hookColumns, HOOKS_SUBTITLE, type Hook } from '../../components/Hooks';
import { LayerSplit } from '../../components/Layers';
import { Page } from '../../components/Page';
import { Stat, Stats } from '../../components/Stat';
import { Empty, Loaded, Notice } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { Tabs } from '../../components/Tabs';
import { apiUrl } from '../../lib/api';
import { equals } from '../../lib/filter';
import {
  BROWSER_ZONE,
  displayZone,
  formatBytes,
  formatCount,
  formatGrowth,
  formatMs,
  formatTime,
  NONE,
} from '../../lib/format';
import { href, setParams, useRoute } from '../../lib/router';
import { Release } from '../../lib/sourceLink';
import { shortName } from '../../lib/url';
import { useWholeServer } from '../../lib/health';
import { useApi } from '../../lib/useApi';
import { fixedBounds, searchLink, traceLink, viewLink } from '../../search/selection';
import { CallsTab } from './CallsTab';
import { DatabaseTab } from './DatabaseTab';
import { ErrorsTab } from './ErrorsTab';
import { FlameTab } from './FlameTab';
import { evidenceLink, hookLink } from './links';
import type { Trace, TraceFinding } from './model';
import { RemoteTab } from './RemoteTab';
import { RequestTab } from './RequestTab';
import { TimelineTab } from './TimelineTab';
import { useLinkedTraces } from './useLinkedTraces';

const NOT_FOUND = 404;
const RETRY_MISSING_MS = 1000;
const NEARBY_SECONDS = 300;

function ComponentsTab({ trace }: { trace: Trace }) {
  function link({ name }: { name: string }, figure: ComponentFigure) {
    if (figure === 'time_ms') return searchLink(equals('component', name));
    if (figure === 'errors') return traceLink(trace.id, { tab: 'errors' });
    if (figure === 'remote_ms') return traceLink(trace.id, { tab: 'remote' });
    return traceLink(trace.id, { tab: 'database', match: name });
  }
  return (
    <Card flush>
      <ComponentsTable components={trace.components} link={link} />
    </Card>
  );
}

function HooksTab({ trace }: { trace: Trace }) {
  const link = (row: Hook) => hookLink(trace.id, row);
  const columns: Column<Hook>[] = [
    ...hookColumns(link),
    {
      title: 'Time',
      width: 160,
      numeric: true,
      cell: ({ time_ms }) => <TimeShare ms={time_ms} ofMs={trace.duration_ms} color="--php" />,
      sortBy: ({ time_ms }) => time_ms,
    },
  ];
  return (
    <Card flush title="Hooks and templates" subtitle={HOOKS_SUBTITLE}>
      <Table label="Hooks and templates" columns={columns} rows={trace.hooks} rowHref={link} />
    </Card>
  );
}

function tabsOf(trace: Trace) {
  const hooks = { id: 'hooks', label: 'Hooks', Content: HooksTab };
  const calls = { id: 'calls', label: 'Other calls', Content: CallsTab, count: trace.calls.length };
  return [
    { id: 'flame', label: 'Flame graph', Content: FlameTab },
    { id: 'request', label: trace.origin === 'job' ? 'Job' : 'Request', Content: RequestTab },
    { id: 'database', label: 'Database', Content: DatabaseTab, count: trace.db_count },
    { id: 'remote', label: 'Remote', Content: RemoteTab, count: trace.remote_count },
    ...(calls.count > 0 ? [calls] : []),
    { id: 'errors', label: 'Errors', Content: ErrorsTab, count: trace.error_count },
    { id: 'timeline', label: 'Timeline', Content: TimelineTab },
    ...(trace.hooks.length > 0 ? [hooks] : []),
    { id: 'components', label: 'Components', Content: ComponentsTab },
  ] as const;
}

function Figures({ trace }: { trace: Trace }) {
  const limit = trace.php?.memory_limit ?? 0;
  return (
    <div class="trace-figures">
      <Stats>
        <Stat label="Duration" value={formatMs(trace.duration_ms)} />
        <Stat label="CPU" value={trace.cpu_ms ? formatMs(trace.cpu_ms) : NONE} />
        <Stat
          label="Peak memory"
          value={trace.memory ? formatBytes(trace.memory) : NONE}
          detail={limit > 0 && `of ${formatBytes(limit)}`}
        />
        <Stat label="Queries" value={formatCount(trace.db_count)} />
        <Stat
          label="Started"
          value={formatTime(trace.start)}
          detail={displayZone() !== BROWSER_ZONE && displayZone()}
        />
        {trace.origin === 'job' ? (
          <Stat label="Worker's growth" value={formatGrowth(trace.memory_growth)} />
        ) : (
          <Stat label="Client" value={trace.clientip || NONE} />
        )}
      </Stats>
      <LayerSplit layers={trace.layers} />
    </div>
  );
}

function Findings({ trace }: { trace: Trace }) {
  const link = (finding: TraceFinding) => evidenceLink(trace.id, finding);
  const columns: Column<TraceFinding>[] = [
    ...findingColumns(link),
    {
      title: 'Time lost',
      width: 140,
      numeric: true,
      cell: ({ cost_ms }) => <TimeShare ms={cost_ms} ofMs={trace.duration_ms} color="--wait" />,
    },
    {
      title: 'Actions',
      untitled: true,
      width: 200,
      cell: (finding) => finding.function && <FunctionActions name={finding.function} />,
    },
  ];
  return (
    <Card flush>
      <Table label="Findings" columns={columns} rows={trace.findings} rowHref={link} pageSize={4} />
    </Card>
  );
}

function Caller({ trace }: { trace: Trace }) {
  const caller = useLinkedTraces(trace)?.caller;
  if (!caller) return null;
  return (
    <p>
      <a href={traceLink(caller.id, { tab: 'remote' })}>
        Called by {caller.endpoint} on {caller.host}
      </a>
    </p>
  );
}

function TraceBody({ trace }: { trace: Trace }) {
  const { tab } = useRoute().params;
  const tabs = tabsOf(trace);
  const { id, Content } = tabs.find((it) => it.id === tab) ?? tabs[0];
  const cut = trace.cut.map(
    ({ what, count }) => `${what.replace(/[-_]/g, ' ')} (${formatCount(count)})`,
  );
  return (
    <Release.Provider value={trace.labels.release as string | undefined}>
      {trace.partial && (
        <Notice tone="bad">
          This trace is partial: its process ended before the work did. It shows what was known by
          then.
        </Notice>
      )}
      {trace.job_problem && <Notice tone="warn">{trace.job_problem}</Notice>}
      {cut.length > 0 && <Notice>Cut to keep this trace small: {cut.join(', ')}.</Notice>}
      <Caller key={trace.id} trace={trace} />
      <Figures trace={trace} />
      {trace.findings.length > 0 && <Findings trace={trace} />}
      <Tabs
        label="Parts of the trace"
        tabs={tabs}
        active={id}
        onChange={(next) => setParams({ tab: next }, { replace: true })}
      >
        <Content trace={trace} />
      </Tabs>
    </Release.Provider>
  );
}

function Actions({ trace, path }: { trace: Trace; path: string }) {
  const sameEndpoint = equals('endpoint', trace.endpoint);
  // A recorded call graph has its trace's id.
  const graph = useApi<{ profiles: unknown[] }>(useWholeServer() ? 'api/callgraphs' : null, {
    id: trace.id,
  });
  return (
    <>
      {Boolean(graph.data?.profiles.length) && (
        <Button icon="graph" href={href(['callgraphs', 'functions'], { id: trace.id })}>
          Call graph
        </Button>
      )}
      {trace.origin === 'job' ? (
        <Button icon="list" href={viewLink('jobs', { filter: sameEndpoint })}>
          Same job
        </Button>
      ) : (
        <Button icon="list" href={searchLink(sameEndpoint)}>
          Same endpoint
        </Button>
      )}
      <CopyReport of={path} />
      <Button icon="download" href={apiUrl(path)} download={`trace-${trace.id}.json`}>
        JSON
      </Button>
    </>
  );
}

function tracesAround(time: number): string {
  return viewLink(
    'traces',
    fixedBounds({ after: time - NEARBY_SECONDS, before: time + NEARBY_SECONDS }),
  );
}

export function TracePage({ id }: { id: string }) {
  const path = `api/traces/${encodeURIComponent(id)}`;
  const { cursor } = useRoute().params;
  // Now and a captured call link to a trace before its request has ended.
  const resource = useApi<Trace>(
    path,
    {},
    {
      refreshMs: (_, error) => (error?.status === NOT_FOUND ? RETRY_MISSING_MS : undefined),
    },
  );
  const { data: trace, error } = resource;

  const title = trace && (
    <span title={trace.url}>
      {trace.method} {shortName(trace)}
    </span>
  );
  return (
    <Page
      back={{ href: viewLink('traces', {}, { cursor }), label: 'Traces' }}
      title={title ?? 'Trace'}
      subtitle={trace && [<OutcomeBadge trace={trace} />, ' ', trace.vhost]}
      actions={trace && <Actions trace={trace} path={path} />}
    >
      {error?.status === NOT_FOUND ? (
        <Card>
          <Empty icon="clock" title="No such trace">
            {error.message.replace('No such trace. ', '')}{' '}
            {error.start && <a href={tracesAround(error.start)}>Show the traces of that time</a>}
          </Empty>
        </Card>
      ) : (
        <Loaded resource={resource}>{(data) => <TraceBody trace={data} />}</Loaded>
      )}
    </Page>
  );
}
