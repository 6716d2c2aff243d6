/* SPDX-License-Identifier: Apache-2.0 */
import { FlameGraph } from '../flamegraph/FlameGraph';
import { ProfileDownloads } from '../flamegraph/ProfileDownloads';
import { Caveats, summarize } from '../flamegraph/Summary';
import type { FlameMode, Profile } from '../flamegraph/types';
import { setParams, useRoute } from '../lib/router';
import type { Selection } from '../search/selection';
import { Card } from './Card';
import { frameActions } from './FunctionActions';

const MODES: FlameMode[] = ['merged', 'time', 'tree'];

interface Props {
  profile: Profile;
  /** The route that gave the profile, for downloads. */
  url: string;
  /** The traces that were merged, if there are several. */
  within?: Selection;
}

/** A flame graph whose state is in the page's URL, and whose frames lead to the other tools. */
export function LinkedFlameGraph({ profile, url, within }: Props) {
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
            flip: 'flip' in params,
            search: params.search ?? '',
            zoom: params.zoom ?? '',
          }}
          onViewChange={(view) => setParams({ ...view }, { replace: true })}
          frameActions={(frame) => frameActions(frame, within)}
        />
      </div>
    </Card>
  );
}
