/* SPDX-License-Identifier: Apache-2.0 */
import { FlameGraph } from '../flamegraph/FlameGraph';
import { ProfileDownloads } from '../flamegraph/ProfileDownloads';
import { Caveats, summarize } from '../flamegraph/Summary';
import type { FlameMode, Profile } from '../flamegraph/types';
import { setParams, useRoute } from '../lib/router';
import { Card } from './Card';
import { frameActions } from './FunctionActions';

const MODES: FlameMode[] = ['merged', 'time', 'tree'];

/**
 * A flame graph whose state is in the page's URL, and whose frames lead to the other tools.
 * `url` is the route that gave the profile, for downloads.
 */
export function LinkedFlameGraph({ profile, url }: { profile: Profile; url: string }) {
  const { params } = useRoute();
  const mode = MODES.find((known) => known === params.mode);
  return (
    <Card subtitle={summarize(profile)} actions={<ProfileDownloads url={url} />}>
      <div class="stack">
        <Caveats profile={profile} />
        <FlameGraph
          profile={profile}
          view={{
            ...(mode && { mode }),
            reverse: 'reverse' in params,
            search: params.search ?? '',
          }}
          onViewChange={(view) => setParams({ ...view }, { replace: true })}
          frameActions={frameActions}
        />
      </div>
    </Card>
  );
}
