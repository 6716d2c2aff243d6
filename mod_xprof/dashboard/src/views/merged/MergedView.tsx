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
import { useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { useSelection, viewLink } from '../../search/selection';
import { Results, SelectionBar } from '../../search/SelectionBar';
import { overviewParams, type Overview } from '../overview/model';
import { BaselineBar } from './BaselineBar';
import { compare, comparisonParams, slowFrom, type Comparison, type Side } from './comparison';
import { Differences } from './Differences';
import { NS_PER_MS } from './ranking';

const MISSING_CHOICES = {
  labels: (
    <Empty icon="flame" title="Choose a label and two of its values">
      Set labels with <code>XProfLabel release 42</code>.
    </Empty>
  ),
  start: (
    <Empty icon="clock" title="Choose a window that has a start">
      The baseline is the same window, moved back in time.
    </Empty>
  ),
};

function Sides({ profile, comparison }: { profile: Profile; comparison: Comparison }) {
  const { selected, base } = comparison;
  const stat = (
    label: string,
    { requests, value }: Pick<Profile, 'requests' | 'value'>,
    side: Side,
  ) => (
    <Stat
      label={label}
      value={formatMs(value / NS_PER_MS / requests)}
      detail={`sampled per request, over ${plural(requests, 'request')}`}
      href={viewLink('traces', side.traces)}
    />
  );
  return (
    <Stats>
      {stat(base ? `Selected: ${selected.name}` : 'Merged', profile, selected)}
      {profile.base && base && stat(`Baseline: ${base.name}`, profile.base, base)}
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
      {profile.base && <Differences profile={profile} comparison={comparison} />}
      <LinkedFlameGraph
        profile={profile}
        url={apiUrl('api/flamegraph', comparisonParams(comparison))}
        within={comparison.selected.traces}
      />
    </>
  );
}

export function MergedView() {
  const selection = useSelection();
  const choices = useRoute().params;
  // The server alone reads human times, and baselines are placed from what it made of them.
  const windowParams = { ...overviewParams(selection), limit: 1 };
  const window = useApi<Overview>('api/overview', windowParams);
  const known = !window.loading && !window.error ? window.data : undefined;
  const comparison = known && compare(selection, choices, known);
  const params = typeof comparison === 'object' ? comparisonParams(comparison) : undefined;
  const profile = useApi<Profile>(params ? 'api/flamegraph' : null, { ...params, output: 'json' });

  function content() {
    if (typeof comparison === 'string') return <Card>{MISSING_CHOICES[comparison]}</Card>;
    return (
      comparison && (
        <Results resource={profile} params={params ?? {}}>
          {(data) => <Graph profile={data} comparison={comparison} />}
        </Results>
      )
    );
  }

  return (
    <Page
      title="Flame graph"
      subtitle="The samples of many requests, merged or compared"
      resource={profile}
    >
      <SelectionBar resource={window} />
      <BaselineBar slowMs={window.data && slowFrom(choices, window.data)} />
      <Results resource={window} params={windowParams}>
        {content}
      </Results>
    </Page>
  );
}
