/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Segmented, Select } from '../../components/Field';
import { Page } from '../../components/Page';
import { Stat, Stats } from '../../components/Stat';
import { Empty, Loaded } from '../../components/States';
import { Tabs } from '../../components/Tabs';
import { apiUrl, getJson } from '../../lib/api';
import { displayZone, formatBytes, formatCount, formatUs } from '../../lib/format';
import { queryString } from '../../lib/params';
import { href, setParams, useRoute } from '../../lib/router';
import { useLoader } from '../../lib/useApi';
import { CompareTab } from './CompareTab';
import { FunctionsTab } from './FunctionsTab';
import { GraphTab } from './GraphTab';
import {
  isTime,
  makeLens,
  METRICS,
  recordedMetrics,
  type Cost,
  type Functions,
  type Lens,
} from './model';
import { groupOf, readSelection } from './selection';
import { SelectionBar } from './SelectionBar';
import { SymbolTab } from './SymbolTab';
import { TracesTab } from './TracesTab';

const NOT_FOUND = 404;

const TABS = [
  { id: 'functions', label: 'Functions', component: FunctionsTab },
  { id: 'symbol', label: 'Callers and callees', component: SymbolTab },
  { id: 'traces', label: 'Top traces', component: TracesTab },
  { id: 'graph', label: 'Graph', component: GraphTab },
  { id: 'compare', label: 'Compare', component: CompareTab },
] as const;

const SCALES = [
  { value: '', label: 'Per profile' },
  { value: 'sum', label: 'Sum' },
];

function Headline({ total, recorded, peak_memory: peak, symbols }: Functions) {
  const profiles = total.as ?? 1;
  function mean(label: string, metric: keyof Cost, format: (value: number) => string) {
    const { [metric]: sum } = total;
    const count = recorded[metric] ?? profiles;
    const detail =
      count < profiles
        ? `in ${formatCount(count)} of ${formatCount(profiles)}`
        : count > 1 && 'mean';
    return sum !== undefined && <Stat label={label} value={format(sum / count)} detail={detail} />;
  }
  return (
    <Stats>
      <Stat label="Profiles" value={formatCount(profiles)} />
      {mean('Wall time', 'wt', formatUs)}
      {mean('CPU time', 'cpu', formatUs)}
      {mean('Calls', 'ct', formatCount)}
      {peak !== null && (
        <Stat label="Peak memory" value={formatBytes(peak)} detail={profiles > 1 && 'largest'} />
      )}
      <Stat label="Functions" value={formatCount(symbols)} />
    </Stats>
  );
}

function Analysis({ overview, selects }: { overview: Functions; selects: Lens['params'] }) {
  const { params } = useRoute();
  const tab = TABS.find(({ id }) => id === params.tab) ?? TABS[0];
  const byTime = tab.id === 'traces' || tab.id === 'graph';
  const metrics = recordedMetrics(overview.total).filter((it) => !byTime || isTime(it));
  const metric = metrics.find((it) => it === params.metric) ?? 'wt';
  const scale = params.scale === 'sum' ? 'sum' : '';
  return (
    <>
      {tab.id !== 'compare' && <Headline {...overview} />}
      <div class="analysis">
        <div class="row analysis-options">
          {overview.total.as !== 1 && tab.id !== 'compare' && (
            <Segmented
              label="Scale"
              value={scale}
              options={SCALES}
              onChange={(value) => setParams({ scale: value })}
            />
          )}
          <Select
            label="Metric"
            value={metric}
            options={metrics.map((value) => ({ value, label: METRICS[value].label }))}
            onChange={(value) => setParams({ metric: value })}
          />
        </div>
        <Tabs
          label="Analyses"
          tabs={TABS}
          active={tab.id}
          onChange={(id) => setParams({ tab: id })}
        >
          <tab.component lens={makeLens(selects, metric, overview, scale === 'sum')} />
        </Tabs>
      </div>
    </>
  );
}

export function Explorer() {
  const { params } = useRoute();
  const selection = readSelection(params);
  const selects = { aggregate: groupOf(selection), tz: displayZone() };
  // A tab's sums are divided by these totals, and profiles keep arriving, so both load together.
  const overview = useLoader(queryString(params), (signal) =>
    getJson<Functions>('api/callgraphs/functions', { ...selects, limit: 1 }, { signal }),
  );
  const download = overview.data && (
    <Button icon="download" href={apiUrl('api/callgraphs/xhprof', selects)} download="">
      XHProf JSON
    </Button>
  );
  return (
    <Page
      title="Explore"
      back={{ href: href('callgraphs'), label: 'Call graphs' }}
      resource={overview}
      actions={download}
    >
      <SelectionBar selection={selection} side="" />
      {overview.error?.status === NOT_FOUND ? (
        <Card>
          <Empty icon="search" title="No call graphs here">
            {overview.error.message}
          </Empty>
        </Card>
      ) : (
        <Loaded resource={overview}>
          {(data) => <Analysis overview={data} selects={selects} />}
        </Loaded>
      )}
    </Page>
  );
}
