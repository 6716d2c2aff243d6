/* SPDX-License-Identifier: Apache-2.0 */
import './jobs.css';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Page } from '../../components/Page';
import { Empty, Notice } from '../../components/States';
import { getJson } from '../../lib/api';
import { useLoader } from '../../lib/useApi';
import { linkWith, useSelection, viewLink } from '../../search/selection';
import { Results, SelectionBar } from '../../search/SelectionBar';
import { Accuracy, AccuracyContext } from '../overview/Accuracy';
import { Totals, Trends } from '../overview/Headline';
import { overviewParams, type Overview } from '../overview/model';
import { Errors, Findings } from '../overview/Rankings';
import { JobTable } from './JobTable';
import type { Jobs } from './model';
import { Workers } from './Workers';

const REFRESH_MS = 10_000;
const MOST_JOBS = 500;

interface Report extends Overview {
  latest: Jobs;
}

function NoJobs() {
  const { filter, site, after, before } = useSelection();
  return (
    <Card>
      <Empty icon="clock" title="No jobs in this window">
        {filter || site ? (
          'Nothing here matches the filter. '
        ) : (
          <>
            PHP commands that run as the web user appear here, and so do cron hooks and queued jobs.
            Run <code>php --ri xprof</code> as that user to see whether they are recorded.{' '}
          </>
        )}
        {(after || before) && <a href={linkWith({ after: '', before: '' })}>Search all time</a>}
      </Empty>
    </Card>
  );
}

function JobReport({ report }: { report: Report }) {
  const { jobs, workers, incomplete } = report.latest;
  if (report.totals.count === 0) {
    return (
      <>
        <Accuracy overview={report} />
        <NoJobs />
      </>
    );
  }
  return (
    <div class="stack overview">
      <Totals overview={report} />
      <Accuracy overview={report} />
      {incomplete && (
        <Notice tone="warn">
          Not every job&apos;s latest runs could be read. Choose a shorter window, or a filter.
        </Notice>
      )}
      <Trends overview={report} />
      <JobTable figures={report.endpoints} jobs={jobs} />
      {workers.length > 0 && <Workers workers={workers} />}
      <Findings overview={report} />
      <Errors overview={report} />
    </div>
  );
}

export function JobsView() {
  const selection = useSelection();
  const params = overviewParams(selection);
  const report = useLoader<Report>(
    `jobs ${JSON.stringify(params)}`,
    async (signal) => ({
      ...(await getJson<Overview>('api/overview', { ...params, limit: MOST_JOBS }, { signal })),
      latest: await getJson<Jobs>('api/jobs', params, { signal }),
    }),
    { refreshMs: selection.before ? undefined : REFRESH_MS },
  );
  const actions = (
    <>
      {selection.filter && <Button href={linkWith({ filter: '' })}>All jobs</Button>}
      <Button icon="flame" href={viewLink('flamegraph')}>
        Merge into a flame graph
      </Button>
    </>
  );
  return (
    <Page title="Jobs" subtitle="Commands, cron and queues" resource={report} actions={actions}>
      <SelectionBar resource={report} />
      <Results resource={report} params={params}>
        {(data) => (
          <AccuracyContext.Provider value={data}>
            <JobReport report={data} />
          </AccuracyContext.Provider>
        )}
      </Results>
    </Page>
  );
}
