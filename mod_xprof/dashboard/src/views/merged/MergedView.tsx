/* SPDX-License-Identifier: Apache-2.0 */
import './merged.css';
import { Card } from '../../components/Card';
import { LinkedFlameGraph } from '../../components/LinkedFlameGraph';
import { Page } from '../../components/Page';
import { Stat, Stats } from '../../components/Stat';
import { Empty } from '../../components/States';
import type { Profile } from '../../flamegraph/types';
import { apiUrl } from '../../lib/api';
import { formatMs, plural } from '../../lib/format';
import type { Params } from '../../lib/params';
import { href, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { LAST_HOUR, useScope } from '../../search/scope';
import { hasBadFilter, Results, ScopeBar } from '../../search/ScopeBar';
import type { Overview } from '../overview/model';
import { BaselineBar } from './BaselineBar';
import { compare, slowFrom, type Comparison } from './comparison';
import { Differences } from './Differences';
import { NS_PER_MS } from './ranking';

function tracesOf(params: Params, prefix: '' | 'base_'): string {
  const ownWindow = params[`${prefix}after`] ?? params[`${prefix}before`];
  const bound = (name: string) => params[ownWindow ? prefix + name : name];
  const filter = params[`${prefix}filter`] ?? params.filter;
  return href('traces', { filter, after: bound('after'), before: bound('before'), tz: params.tz });
}

function Sides({ profile, comparison }: { profile: Profile; comparison: Comparison }) {
  const { params, names } = comparison;
  const side = (
    name: string,
    { requests, value }: Pick<Profile, 'requests' | 'value'>,
    link: string,
  ) => (
    <Stat
      label={name}
      value={formatMs(value / NS_PER_MS / requests)}
      detail={`sampled per request, over ${plural(requests, 'request')}`}
      href={link}
    />
  );
  return (
    <Stats>
      {side(names ? `Selected: ${names.current}` : 'Merged', profile, tracesOf(params, ''))}
      {profile.base &&
        names &&
        side(`Baseline: ${names.base}`, profile.base, tracesOf(params, 'base_'))}
    </Stats>
  );
}

function Graph({ profile, comparison }: { profile: Profile; comparison: Comparison }) {
  if (profile.requests === 0 || profile.samples === 0) {
    return (
      <Card>
        <Empty icon="flame" title="No samples">
          No PHP request matches this filter in this window.
        </Empty>
      </Card>
    );
  }
  if (profile.base?.requests === 0) {
    return (
      <Card>
        <Empty icon="flame" title="The baseline has no requests">
          There is nothing to compare with. Choose another baseline.
        </Empty>
      </Card>
    );
  }
  return (
    <>
      <Sides profile={profile} comparison={comparison} />
      {profile.base && <Differences profile={profile} />}
      <LinkedFlameGraph profile={profile} url={apiUrl('api/flamegraph', comparison.params)} />
    </>
  );
}

export function MergedView() {
  const scope = useScope(LAST_HOUR);
  const choices = useRoute().params;
  // The server alone reads human times, and baselines are placed from what it made of them.
  const window = useApi<Overview>('api/overview', { ...scope.params, limit: 1 });
  const known = !window.loading && !window.error ? window.data : undefined;
  const comparison = known && compare(scope, choices, known);
  const profile = useApi<Profile>(comparison ? 'api/flamegraph' : null, {
    ...comparison?.params,
    output: 'json',
  });

  return (
    <Page title="Flame graph" subtitle="The samples of many requests, merged or compared">
      <ScopeBar scope={scope} invalid={hasBadFilter(window)} onRefresh={window.reload} />
      <BaselineBar scope={scope} slowMs={window.data && slowFrom(choices, window.data)} />
      <Results resource={window} params={scope.params}>
        {() =>
          comparison === null ? (
            <Card>
              <Empty icon="flame" title="Choose a label and two of its values">
                Set labels with <code>XProfLabel release 42</code>.
              </Empty>
            </Card>
          ) : (
            comparison && (
              <Results resource={profile} params={comparison.params}>
                {(data) => <Graph profile={data} comparison={comparison} />}
              </Results>
            )
          )
        }
      </Results>
    </Page>
  );
}
