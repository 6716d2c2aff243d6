/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { frameActions } from '../../components/FunctionActions';
import { Empty, Loaded } from '../../components/States';
import { FlameGraph } from '../../flamegraph/FlameGraph';
import { ProfileDownloads } from '../../flamegraph/ProfileDownloads';
import { Caveats, summarize } from '../../flamegraph/Summary';
import type { FlameView, Profile } from '../../flamegraph/types';
import { apiUrl } from '../../lib/api';
import { formatTime } from '../../lib/format';
import { setParams, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { resultPath } from './api';

function keepInUrl(name: string, { mode, reverse, search }: FlameView) {
  const shown = mode === 'tree' && mode;
  setParams({ result: name, mode: shown, reverse: reverse && 1, search }, { replace: true });
}

function Graph({ name, profile }: { name: string; profile: Profile }) {
  const { mode, reverse, search } = useRoute().params;
  if (profile.samples === 0) {
    return (
      <Empty icon="flame" title="No samples">
        Nothing of this kind happened during the session. Profile while the site has traffic, or for
        longer.
      </Empty>
    );
  }
  return (
    <FlameGraph
      profile={profile}
      view={{ mode: mode === 'tree' ? 'tree' : 'merged', reverse: reverse === '1', search }}
      onViewChange={(view) => keepInUrl(name, view)}
      frameActions={frameActions}
    />
  );
}

export function ResultCard({ name }: { name: string }) {
  const resource = useApi<Profile>(`${resultPath(name)}.json`);
  return (
    <Loaded resource={resource}>
      {(profile) => (
        <Card
          title={profile.title}
          subtitle={`${formatTime(profile.start)} · ${summarize(profile)}`}
          actions={<ProfileDownloads url={apiUrl(resultPath(name))} />}
        >
          <div class="stack">
            <Graph name={name} profile={profile} />
            <Caveats profile={profile} />
          </div>
        </Card>
      )}
    </Loaded>
  );
}
