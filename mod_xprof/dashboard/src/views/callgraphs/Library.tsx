/* SPDX-License-Identifier: Apache-2.0 */
import { useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Page } from '../../components/Page';
import { Empty, Loaded } from '../../components/States';
import { linked, Table, type Column } from '../../components/Table';
import { Tabs } from '../../components/Tabs';
import { formatBytes, formatCount, formatUs } from '../../lib/format';
import { setParams, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { traceLink } from '../../search/selection';
import { MatchBox } from './cells';
import { CollectCard } from './CollectCard';
import { formatWhen, LabelLinks } from './Labels';
import { UPLOADS, type Listing, type Listings, type Uploads } from './model';
import { exploreLink, selectionParams } from './selection';
import { UploadCard } from './UploadCard';

const REFRESH_MS = 5000;

function figure(
  title: string,
  value: (listing: Listing) => number | null,
  format: (value: number | null) => string,
): Column<Listing> {
  const sortBy = (listing: Listing) => value(listing) ?? -Infinity;
  return { title, width: 100, numeric: true, sortBy, cell: (listing) => format(value(listing)) };
}

function source({ file, uploaded, trace_id: trace }: Listing) {
  if (trace) return <a href={traceLink(trace)}>Trace {trace.slice(-8)}</a>;
  if (file) return <span title={file}>{file}</span>;
  return <span class="muted">{uploaded ? 'Uploaded' : 'Collected'}</span>;
}

const timeOf = (listing: Listing) => listing.time ?? listing.start;

const COLUMNS: Column<Listing>[] = [
  {
    title: 'Time',
    width: 165,
    cell: (it) => linked(exploreLink({ id: it.id }), formatWhen(timeOf(it))),
    sortBy: timeOf,
  },
  { title: 'Labels', cell: ({ labels }) => <LabelLinks labels={labels} /> },
  { title: 'Source', width: 190, cell: source },
  figure('Profiles', (it) => it.profiles, formatCount),
  figure('Mean wall', (it) => it.wt / it.profiles, formatUs),
  ...[
    figure('Mean CPU', (it) => it.cpu && it.cpu / (it.cpu_profiles ?? it.profiles), formatUs),
    figure('Peak memory', (it) => it.peak_memory, formatBytes),
    figure('Edges', (it) => it.edges, formatCount),
  ].map((column) => ({ ...column, minor: true })),
];

function Lists({ aggregates, profiles }: Listings) {
  const { list, match } = useRoute().params;
  const tab = list === 'aggregates' || list === 'uploads' ? list : 'profiles';
  const found = useApi<Uploads>(
    tab === 'uploads' ? UPLOADS : null,
    { match },
    { refreshMs: REFRESH_MS },
  );
  const [picked, setPicked] = useState<string[]>([]);
  const [base = '', other = ''] = picked;
  const toggle = (id: string) =>
    setPicked(picked.includes(id) ? picked.filter((it) => it !== id) : [...picked, id].slice(-2));
  const picker: Column<Listing> = {
    title: 'Compare',
    untitled: true,
    width: 36,
    cell: ({ id }) => (
      <input
        type="checkbox"
        class="pick"
        aria-label="Pick for comparison"
        checked={picked.includes(id)}
        onChange={() => toggle(id)}
      />
    ),
  };
  const comparison = { tab: 'compare', ...selectionParams({ id: base }, 'base_') };
  const compare = other ? (
    <Button small variant="primary" href={exploreLink({ id: other }, comparison)}>
      Compare the two
    </Button>
  ) : (
    <span class="muted small">
      {base ? 'That is the baseline. Tick one more.' : 'Tick two rows to compare them.'}
    </span>
  );
  const tabs = [
    { id: 'profiles', label: 'Recent profiles', count: profiles.length },
    { id: 'uploads', label: 'Uploads' },
    { id: 'aggregates', label: 'Aggregates', count: aggregates.length },
  ];
  const table = (label: string, rows: Listing[]) => (
    <Table
      key={tab}
      label={label}
      columns={[picker, ...COLUMNS]}
      rows={rows}
      rowKey={({ id }) => id}
      rowHref={({ id }) => exploreLink({ id })}
      pageSize={25}
      empty={<p class="table-empty">No upload {match ? `contains “${match}”` : 'is stored'}.</p>}
    />
  );

  return (
    <Tabs label="Lists" tabs={tabs} active={tab} onChange={(id) => setParams({ list: id })}>
      {tab === 'profiles' && (
        <Card flush title="The last to arrive" actions={compare}>
          {table('Recent profiles', profiles)}
        </Card>
      )}
      {tab === 'uploads' && (
        <Card
          flush
          title="The last 100 that match"
          actions={[<MatchBox label="Find by name or label" />, compare]}
        >
          <Loaded resource={found}>{({ uploads }) => table('Uploads', uploads)}</Loaded>
        </Card>
      )}
      {tab === 'aggregates' && (
        <Card flush title="One for each set of labels in each minute" actions={compare}>
          {table('Aggregates', aggregates)}
        </Card>
      )}
    </Tabs>
  );
}

export function Library() {
  const listings = useApi<Listings>('api/callgraphs', {}, { refreshMs: REFRESH_MS });
  const exploreAll = Boolean(listings.data?.aggregates.length) && (
    <Button variant="primary" icon="graph" href={exploreLink({})}>
      Explore all as one
    </Button>
  );
  return (
    <Page
      title="Call graphs"
      subtitle="Exact calls, time and memory between every pair of functions"
      resource={listings}
      actions={exploreAll}
    >
      <div class="columns">
        <CollectCard onCollected={listings.reload} />
        <UploadCard onStored={listings.reload} />
      </div>
      <Loaded resource={listings}>
        {(lists) =>
          lists.aggregates.length > 0 ? (
            <Lists {...lists} />
          ) : (
            <Card>
              <Empty icon="graph" title="No call graphs yet">
                Collect some from this server, or drop XHProf files here. php-profiler and
                Buggregator clients can post to <code>{location.pathname}import</code>.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
