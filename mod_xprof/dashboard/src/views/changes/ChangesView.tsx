/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { Page } from '../../components/Page';
import { Empty, Loaded } from '../../components/States';
import { useWholeServer } from '../../lib/health';
import { useRoute } from '../../lib/router';
import { DeployPage } from './DeployPage';
import { History, useHistory } from './History';
import { IncidentPage } from './IncidentPage';
import { Receivers } from './Receivers';

const NOTHING_YET = (
  <Empty icon="check" title="No deploys or incidents yet">
    Each endpoint is watched from about a minute after its first request. Deploys are noticed by
    themselves, or can be posted to <code>api/deploys</code>.
  </Empty>
);

function ChangeList() {
  const history = useHistory({ limit: 300 });
  return (
    <Page title="Changes" subtitle="Deploys, and what broke and why" resource={history}>
      <Card flush>
        <Loaded resource={history}>
          {(entries) => <History entries={entries} pageSize={25} empty={NOTHING_YET} />}
        </Loaded>
      </Card>
      {useWholeServer() && <Receivers />}
    </Page>
  );
}

export function ChangesView() {
  const [kind, id] = useRoute().path;
  if (!id) return <ChangeList />;
  return kind === 'deploy' ? <DeployPage id={id} /> : <IncidentPage id={id} />;
}
