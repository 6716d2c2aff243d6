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
import { useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import {
  apiParams,
  fixedBounds,
  narrowed,
  useSelection,
  viewLink,
  type Range,
} from '../../search/selection';
import { Results, SelectionBar } from '../../search/SelectionBar';
import { overviewParams, type Overview } from '../overview/model';
import { BaselineBar } from './BaselineBar';
import {
  compare,
  comparisonParams,
  customBaseline,
  slowFrom,
  type Comparison,
  type Side,
} from './comparison';
import { Differences } from './Differences';

const NS_PER_MS = 1e6;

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
      href={viewLink('traces', narrowed(side.traces, 'php'))}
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
      {profile.base && <Differences comparison={comparison} />}
      <LinkedFlameGraph
        profile={profile}
        url={apiUrl('api/flamegraph', comparisonParams(comparison))}
        within={comparison.selected.traces}
      />
    </>
  );
}

/** The parameters that fix a baseline's own window, once the server has read its times. */
function useFixedBaseline(): Params {
  const selection = useSelection();
  const choices = useRoute().params;
  const hasWindow =
    choices.compare === 'custom' && Boolean(choices.base_after ?? choices.base_before);
  const params = { ...apiParams({ ...customBaseline(selection, choices), filter: '' }), limit: 1 };
  const { data, loadedAt = null } = useApi<{ range: Range }>(
    hasWindow ? 'api/traces' : null,
    params,
  );
  if (!data) return {};
  const { after, before } = fixedBounds({ ...data.range, before: data.range.before ?? loadedAt });
  return { base_after: after, base_before: before };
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
  const fixed = useFixedBaseline();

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
      <SelectionBar resource={window} fixed={fixed} />
      <BaselineBar slowMs={window.data && slowFrom(choices, window.data)} />
      <Results resource={window} params={windowParams}>
        {content}
      </Results>
    </Page>
  );
}
