/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentType } from 'preact';
import { servesWholeServer } from '../lib/health';
import { CallGraphsView } from './callgraphs/CallGraphsView';
import { ChangesView } from './changes/ChangesView';
import { JobsView } from './jobs/JobsView';
import { MergedView } from './merged/MergedView';
import { MonitorsView } from './monitors/MonitorsView';
import { NowView } from './now/NowView';
import { OverviewView } from './overview/OverviewView';
import { ProfileView } from './profile/ProfileView';
import { TracesView } from './traces/TracesView';

export interface View {
  /** The first segment of its URLs. */
  id: string;
  title: string;
  /** Pressed after "g" to go there. */
  key: string;
  component: ComponentType;
  /** Its routes work under XProfSites. Other views are hidden there. */
  bySite?: boolean;
}

/**
 * In the order of the top bar. The first is the landing page. A view of traces is also listed in
 * search/selection.ts.
 */
const views: View[] = [
  { id: 'overview', title: 'Overview', key: 'o', component: OverviewView, bySite: true },
  { id: 'changes', title: 'Changes', key: 'd', component: ChangesView, bySite: true },
  { id: 'traces', title: 'Traces', key: 't', component: TracesView, bySite: true },
  { id: 'flamegraph', title: 'Flame graph', key: 'f', component: MergedView, bySite: true },
  { id: 'jobs', title: 'Jobs', key: 'j', component: JobsView, bySite: true },
  { id: 'now', title: 'Now', key: 'n', component: NowView, bySite: true },
  { id: 'monitors', title: 'Monitors', key: 'm', component: MonitorsView },
  { id: 'profile', title: 'Profile', key: 'p', component: ProfileView },
  { id: 'callgraphs', title: 'Call graphs', key: 'c', component: CallGraphsView },
];

/** The views that this section of the server allows. */
export function allowedViews(): View[] {
  return views.filter(({ bySite }) => bySite ?? servesWholeServer());
}
