/* SPDX-License-Identifier: Apache-2.0 */
import './overview.css';
import { DeployMarks } from '../../charts/DeployMarks';
import { Card } from '../../components/Card';
import { Page } from '../../components/Page';
import { Empty } from '../../components/States';
import { useApi } from '../../lib/useApi';
import { useSelection, viewLink } from '../../search/selection';
import { Results, SelectionBar } from '../../search/SelectionBar';
import { WhatChanged } from '../changes/WhatChanged';
import { Accuracy, AccuracyContext } from './Accuracy';
import { Endpoints, useEndpointRanking } from './Endpoints';
import { Totals, Trends } from './Headline';
import { overviewParams, type Overview } from './model';
import {
  Components,
  Errors,
  Findings,
  Hooks,
  OtherCalls,
  RemoteHosts,
  Statements,
} from './Rankings';

const REFRESH_MS = 10_000;
const ROWS_FETCHED = 100;

function NoRequests() {
  const { filter, site, after, before } = useSelection();
  return (
    <Card>
      <Empty icon="clock" title="No requests in this window">
        {filter || site
          ? 'Nothing here matches the filter. '
          : 'They appear seconds after a visit to the site. '}
        {(after || before) && (
          <a href={viewLink('traces', { after: '', before: '' })}>Search older traces</a>
        )}
      </Empty>
    </Card>
  );
}

function Report(props: { overview: Overview }) {
  const { overview } = props;
  if (overview.totals.count === 0) {
    return (
      <>
        <Accuracy {...props} />
        <NoRequests />
      </>
    );
  }
  return (
    <div class="stack overview">
      <Totals {...props} />
      <Accuracy {...props} />
      <Trends overview={overview} />
      <Findings {...props} />
      <Endpoints endpoints={overview.endpoints} />
      {overview.hooks.length > 0 && <Hooks {...props} />}
      <Statements {...props} />
      {overview.calls.length > 0 && <OtherCalls {...props} />}
      <div class="columns rankings">
        <div class="stack">
          <Components {...props} />
          <RemoteHosts {...props} />
        </div>
        <Errors {...props} />
      </div>
    </div>
  );
}

export function OverviewView() {
  const selection = useSelection();
  const params = { ...overviewParams(selection), limit: ROWS_FETCHED, sort: useEndpointRanking() };
  const overview = useApi<Overview>('api/overview', params, {
    refreshMs: selection.before ? undefined : REFRESH_MS,
  });
  return (
    <Page title="Overview" subtitle="Where the time goes, and what is wrong" resource={overview}>
      <SelectionBar resource={overview} />
      <WhatChanged />
      <Results resource={overview} params={params}>
        {(data) => (
          <AccuracyContext.Provider value={data}>
            <DeployMarks site={selection.site}>
              <Report overview={data} />
            </DeployMarks>
          </AccuracyContext.Provider>
        )}
      </Results>
    </Page>
  );
}
