/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { Select } from '../../components/Field';
import { Loaded } from '../../components/States';
import { apiUrl } from '../../lib/api';
import { formatCount } from '../../lib/format';
import { setParams, useRoute } from '../../lib/router';
import { useApi } from '../../lib/useApi';
import { ResetRoot, useRoot } from './cells';
import { GraphPicture } from './GraphPicture';
import type { Drawing } from './layout';
import { ROOT, type Lens } from './model';

const SIZES = ['10', '20', '50', '100'].map((value) => ({ value, label: `${value} functions` }));
const DEFAULT_SIZE = '20';

export function GraphTab({ lens }: { lens: Lens }) {
  const root = useRoot();
  const { nodes } = useRoute().params;
  const size = SIZES.find(({ value }) => value === nodes)?.value ?? DEFAULT_SIZE;
  const params = { ...lens.params, rootSymbol: root, graphLimit: size, graphPriority: lens.metric };
  const resource = useApi<Drawing>('api/callgraphs/graph', params);
  const { data } = resource;
  const actions = (
    <>
      <ResetRoot />
      <Select
        label="Size"
        value={size}
        options={SIZES}
        onChange={(it) => setParams({ nodes: it })}
      />
      <Button icon="download" href={apiUrl('profile.dot', params)} download="callgraph.dot">
        DOT
      </Button>
    </>
  );
  const subtitle =
    data &&
    data.nodes.length < data.reachable &&
    `The costliest of ${formatCount(data.reachable)} functions; dashed lines pass through others`;
  return (
    <Card flush title={`Calls from ${root}`} subtitle={subtitle} actions={actions}>
      {root !== ROOT && (
        <p class="muted small graph-legend">
          Only the costs under {root}. Its own calls are exact; deeper ones are shared out in
          proportion where a function has other callers too.
        </p>
      )}
      <Loaded resource={resource}>
        {(drawing) => <GraphPicture drawing={drawing} lens={lens} />}
      </Loaded>
    </Card>
  );
}
