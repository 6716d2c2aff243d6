/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { AtPlace } from '../../components/Code';
import { CopyReport } from '../../components/CopyReport';
import { Page } from '../../components/Page';
import { Stat, Stats } from '../../components/Stat';
import { Loaded } from '../../components/States';
import { linked, Table, type Column } from '../../components/Table';
import { formatCount, formatTime, NONE } from '../../lib/format';
import { href } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { KindBadge, kindLabel } from './badges';
import { comparedLink, earlierTracesLink, tracesLink, type Change, type Verdict } from './model';

const REFRESH_MS = 30_000;

const isOfTime = ({ kind }: Change) => kind === 'slower' || kind === 'faster';

/** What is gone has traces only from before the deploy. */
function evidenceLink({ kind, comparison }: Change): string {
  const isGone = kind === 'recovered' || kind.startsWith('vanished');
  return isGone ? earlierTracesLink(comparison) : tracesLink(comparison, comparison.before);
}

const COLUMNS: Column<Change>[] = [
  { title: 'Kind', width: 120, cell: ({ kind }) => <KindBadge kind={kind} /> },
  {
    title: 'Change',
    roomy: true,
    cell: (change) => <span class="all-lines">{linked(evidenceLink(change), change.message)}</span>,
  },
  { title: 'Endpoint', width: 170, minor: true, cell: ({ endpoint }) => endpoint },
  {
    title: 'Cause',
    width: 240,
    cell: ({ cause }) =>
      cause ? (
        <AtPlace place={cause}>
          <code>{cause.function}</code>
        </AtPlace>
      ) : (
        NONE
      ),
  },
  {
    title: 'Actions',
    untitled: true,
    width: 124,
    cell: (change) =>
      isOfTime(change) && (
        <Button small icon="flame" href={comparedLink(change.comparison)}>
          Compare
        </Button>
      ),
  },
];

function Details({ deploy }: { deploy: Verdict }) {
  return (
    <>
      <Stats>
        <Stat
          label="Verdict"
          value={kindLabel(deploy.verdict ?? '')}
          detail={!deploy.is_final && 'so far'}
        />
        <Stat label="Deployed" value={formatTime(deploy.time)} detail={deploy.vhost} />
        <Stat
          label="Requests after"
          value={formatCount(deploy.requests)}
          detail={`against ${formatCount(deploy.base_requests)} before`}
        />
        <Stat
          label="Endpoints judged"
          value={formatCount(deploy.judged)}
          detail={deploy.unjudged > 0 && `and ${formatCount(deploy.unjudged)} too quiet to judge`}
        />
      </Stats>
      <Card flush title="What it changed" subtitle={deploy.changes.length > 0 && deploy.message}>
        <Table
          label="Changes"
          columns={COLUMNS}
          rows={deploy.changes}
          empty={<p class="table-empty">{deploy.message}</p>}
        />
      </Card>
    </>
  );
}

export function DeployPage({ id }: { id: string }) {
  const path = `api/deploys/${encodeURIComponent(id)}`;
  const deploy = useApi<Verdict>(
    path,
    {},
    { refreshMs: (data) => (data?.is_final === false ? REFRESH_MS : undefined) },
  );
  return (
    <Page
      title={deploy.data?.name ?? 'Deploy'}
      subtitle={deploy.data?.description}
      back={{ href: href('changes'), label: 'Changes' }}
      resource={deploy}
      actions={deploy.data && <CopyReport of={path} />}
    >
      <Loaded resource={deploy}>{(data) => <Details deploy={data} />}</Loaded>
    </Page>
  );
}
