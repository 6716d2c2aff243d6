/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Location } from '../../components/Code';
import { CopyReport } from '../../components/CopyReport';
import { LinkedFlameGraph } from '../../components/LinkedFlameGraph';
import { Page } from '../../components/Page';
import { Properties } from '../../components/Stat';
import { ErrorNotice, Loaded, Notice } from '../../components/States';
import type { Profile } from '../../flamegraph/types';
import { apiUrl, request } from '../../lib/api';
import { formatMs, formatTime } from '../../lib/format';
import { useWholeServer } from '../../lib/health';
import { href } from '../../lib/router';
import { useAction } from '../../lib/useAction';
import { useApi } from '../../lib/useApi';
import { traceLink } from '../../search/selection';
import { DifferenceTable } from '../merged/Differences';
import { kindLabel } from './badges';
import { BusyWorkers } from './BusyWorkers';
import { deployLink, REFRESH_MS, tracesLink, type Evidence } from './model';

function exampleName({ kind, examples }: Evidence, index: number): string {
  if (kind === 'job-missed') return 'Its last run';
  if (kind !== 'slower') return `Example ${index + 1}`;
  if (index === 0) return 'A typical one';
  return index === examples.length - 1 ? 'One from before' : 'The slowest';
}

function when({ start, end, accepted }: Evidence): string {
  if (end === null) return `Since ${formatTime(start)}, and still open`;
  const span = `${formatTime(start)} to ${formatTime(end)} (${formatMs((end - start) * 1000)})`;
  return accepted ? `${span}. It lasted a day, and now counts as normal.` : span;
}

function Facts({ incident }: { incident: Evidence }) {
  const { cause, deploy, endpoints, examples, vhost, host } = incident;
  const unnamed = incident.endpoint_count - endpoints.length;
  const facts: Parameters<typeof Properties>[0]['items'] = [
    ['When', when(incident)],
    [
      'Cause',
      cause && (
        <span class="row wrap">
          <code class="break">{cause.function}</code>
          <Location {...cause} parts={3} />
          <span class="muted">{cause.component}</span>
        </span>
      ),
    ],
    ['Endpoints', endpoints.join(', ') + (unnamed > 0 ? ` and ${unnamed} more` : '')],
    ['Site', vhost],
    ['Noticed by', host],
    ['Deploy', deploy && <a href={deployLink(deploy)}>See all that it changed</a>],
    [
      'Traces',
      <span class="row wrap">
        {examples.map((id, index) => (
          <Button key={id} small href={traceLink(id)}>
            {exampleName(incident, index)}
          </Button>
        ))}
        <Button small icon="search" href={tracesLink(incident.comparison, incident.end)}>
          All
        </Button>
      </span>,
    ],
  ];
  return (
    <Card>
      <Properties items={facts.filter(([, value]) => value)} />
    </Card>
  );
}

function Comparison({ incident, path }: { incident: Evidence; path: string }) {
  const profile = useApi<Profile>(path, { output: 'json' });
  return (
    <>
      <Card flush title="Largest differences" subtitle="Per request, when the incident opened">
        <DifferenceTable differences={incident.differences} titles={['Before', 'During']} />
      </Card>
      <Loaded resource={profile}>
        {(data) => data.samples > 0 && <LinkedFlameGraph profile={data} url={apiUrl(path)} />}
      </Loaded>
    </>
  );
}

export function IncidentPage({ id }: { id: string }) {
  const path = `api/incidents/${encodeURIComponent(id)}`;
  const resource = useApi<Evidence>(
    path,
    {},
    { refreshMs: (data) => (data?.end === null ? REFRESH_MS : undefined) },
  );
  const { data } = resource;
  const muting = useAction();
  const toggle = () =>
    request(`${path}/mute`, {}, { method: data?.muted ? 'DELETE' : 'POST' }).then(resource.reload);
  const mayMute = useWholeServer();
  const actions = data && (
    <>
      {mayMute && (
        <Button
          title="No alerts for this cause, for seven days"
          disabled={muting.busy}
          onClick={() => muting.run(toggle)}
        >
          {data.muted ? 'Unmute' : 'Mute'}
        </Button>
      )}
      <CopyReport of={path} />
    </>
  );
  return (
    <Page
      title={data ? kindLabel(data.kind) : 'Incident'}
      subtitle={data?.endpoint}
      back={{ href: href('changes'), label: 'Changes' }}
      {...{ resource, actions }}
    >
      {muting.error && <ErrorNotice error={muting.error} />}
      <Loaded resource={resource}>
        {(incident) => (
          <>
            <Notice tone={incident.end === null ? 'bad' : undefined}>{incident.message}</Notice>
            <Facts incident={incident} />
            {incident.workers && <BusyWorkers workers={incident.workers} />}
            {incident.has_flamegraph && (
              <Comparison incident={incident} path={`${path}/flamegraph`} />
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
