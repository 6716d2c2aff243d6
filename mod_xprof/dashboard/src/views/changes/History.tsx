/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentChildren } from 'preact';
import { Badge } from '../../components/Badge';
import { Location } from '../../components/Code';
import { linked, Table, type Column } from '../../components/Table';
import { getJson } from '../../lib/api';
import { formatMs, formatTime, NONE } from '../../lib/format';
import { queryString, type Params } from '../../lib/params';
import { useLoader } from '../../lib/useApi';
import { IncidentBadge, VerdictBadge } from './badges';
import { deployLink, incidentLink, REFRESH_MS, type Deploy, type Incident } from './model';

type Entry = Deploy | Incident;

const isIncident = (entry: Entry): entry is Incident => 'kind' in entry;
const timeOf = (entry: Entry) => (isIncident(entry) ? entry.start : entry.time);
const isOpen = (entry: Entry) => isIncident(entry) && entry.end === null;
const linkOf = (entry: Entry) => (isIncident(entry) ? incidentLink : deployLink)(entry.id);

/** Open incidents, and then all else, newest first. */
export function useHistory(params: Params) {
  async function load(signal: AbortSignal): Promise<Entry[]> {
    const [{ incidents }, { deploys }] = await Promise.all([
      getJson<{ incidents: Incident[] }>('api/incidents', params, { signal }),
      getJson<{ deploys: Deploy[] }>('api/deploys', params, { signal }),
    ]);
    return [...incidents, ...deploys].sort(
      (a, b) => Number(isOpen(b)) - Number(isOpen(a)) || timeOf(b) - timeOf(a),
    );
  }
  return useLoader(queryString(params), load, { refreshMs: REFRESH_MS });
}

function textOf(entry: Entry): string {
  if (isIncident(entry)) return entry.message;
  const { description, message, verdict } = entry;
  return `${description}.${message && verdict !== 'too-little-traffic' ? ` ${message}` : ''}`;
}

function stateOf(entry: Entry) {
  if (!isIncident(entry)) return <VerdictBadge deploy={entry} />;
  if (entry.end === null) return <strong class="text-bad">Open{entry.muted && ', muted'}</strong>;
  return <span class="muted">Lasted {formatMs((entry.end - entry.start) * 1000)}</span>;
}

const COLUMNS: Column<Entry>[] = [
  { title: 'Time', width: 124, cell: (entry) => formatTime(timeOf(entry)) },
  {
    title: 'Kind',
    width: 128,
    cell: (entry) =>
      isIncident(entry) ? <IncidentBadge incident={entry} /> : <Badge tone="accent">Deploy</Badge>,
  },
  {
    title: 'What happened',
    roomy: true,
    // The cause comes last in a message, so none of it is cut.
    cell: (entry) => <span class="all-lines">{linked(linkOf(entry), textOf(entry))}</span>,
  },
  { title: 'State', width: 132, cell: stateOf },
  {
    title: 'Where',
    width: 170,
    minor: true,
    cell: (entry) => (isIncident(entry) && entry.cause ? <Location {...entry.cause} /> : NONE),
  },
  { title: 'Site', width: 140, minor: true, cell: ({ vhost }) => vhost ?? NONE },
];

export function History(props: { entries: Entry[]; pageSize: number; empty?: ComponentChildren }) {
  return (
    <Table
      label="Changes"
      columns={COLUMNS}
      rows={props.entries}
      rowKey={({ id }) => id}
      rowHref={linkOf}
      pageSize={props.pageSize}
      empty={props.empty}
    />
  );
}
