/* SPDX-License-Identifier: Apache-2.0 */
import './overview.css';
import { Card } from '../../components/Card';
import { ComponentsTable } from '../../components/ComponentsTable';
import { Page } from '../../components/Page';
import { Empty, Notice } from '../../components/States';
import { href } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { LAST_HOUR, useScope, type Scope } from '../../search/scope';
import { hasBadFilter, Results, ScopeBar } from '../../search/ScopeBar';
import { Endpoints } from './Endpoints';
import { Totals, Trends } from './Headline';
import type { Overview } from './model';
import { Errors, Findings, RemoteHosts, ROWS_AT_FIRST, Statements } from './Rankings';

const REFRESH_MS = 10_000;
const ROWS_FETCHED = 100;

function NoRequests({ scope }: { scope: Scope }) {
  return (
    <Card>
      <Empty icon="clock" title="No requests in this window">
        {scope.params.filter ? 'Nothing here matches the filter. ' : 'Visit the site, or '}
        <a href={href('traces', { filter: scope.filter, site: scope.site })}>
          {scope.params.filter ? 'Search' : 'search'} older traces
        </a>
        .
      </Empty>
    </Card>
  );
}

function Report(props: { overview: Overview; scope: Scope }) {
  const { overview, scope } = props;
  if (overview.totals.count === 0) return <NoRequests scope={scope} />;
  return (
    <div class="stack overview">
      {overview.sampled && (
        <Notice>These figures are estimates, scaled up from an even sample of the window.</Notice>
      )}
      <Totals {...props} />
      <Trends overview={overview} />
      <Findings {...props} />
      <Endpoints endpoints={overview.endpoints} scope={scope} />
      <Statements {...props} />
      <div class="columns rankings">
        <div class="stack">
          <Card flush title="Components" subtitle="Charged to the one that caused it">
            <ComponentsTable
              components={overview.components}
              link={({ filter }) => scope.tracesLink(filter)}
              pageSize={ROWS_AT_FIRST}
            />
          </Card>
          <RemoteHosts {...props} />
        </div>
        <Errors {...props} />
      </div>
    </div>
  );
}

export function OverviewView() {
  const scope = useScope(LAST_HOUR);
  const overview = useApi<Overview>(
    'api/overview',
    { ...scope.params, limit: ROWS_FETCHED },
    { refreshMs: scope.before ? undefined : REFRESH_MS },
  );
  return (
    <Page title="Overview" subtitle="Where the time goes, and what is wrong">
      <ScopeBar scope={scope} invalid={hasBadFilter(overview)} onRefresh={overview.reload} />
      <Results resource={overview} params={scope.params}>
        {(data) => <Report overview={data} scope={scope} />}
      </Results>
    </Page>
  );
}
