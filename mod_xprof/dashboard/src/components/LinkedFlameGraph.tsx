/* SPDX-License-Identifier: Apache-2.0 */
import { FlameGraph } from '../flamegraph/FlameGraph';
import type { FlameMode, Profile } from '../flamegraph/types';
import { setParams, useRoute } from '../lib/router';
import { frameActions } from './FunctionActions';

const MODES: FlameMode[] = ['merged', 'time', 'tree'];

/** A flame graph whose state is in the URL, and whose frames lead to the other tools. */
export function LinkedFlameGraph({ profile }: { profile: Profile }) {
  const { params } = useRoute();
  const mode = MODES.find((known) => known === params.mode);
  return (
    <FlameGraph
      profile={profile}
      view={{ ...(mode && { mode }), reverse: 'reverse' in params, search: params.search ?? '' }}
      onViewChange={(view) => setParams({ ...view }, { replace: true })}
      frameActions={frameActions}
    />
  );
}
