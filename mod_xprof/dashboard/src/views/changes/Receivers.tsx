/* SPDX-License-Identifier: Apache-2.0 */
import { Badge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { ErrorNotice, Loaded } from '../../components/States';
import { Table, type Column } from '../../components/Table';
import { request } from '../../lib/api';
import { formatTime, plural } from '../../lib/format';
import { useAction } from '../../lib/useAction';
import { useApi } from '../../lib/useApi';
import { REFRESH_MS } from './model';

interface Receiver {
  number: number;
  format: string;
  problem: string | null;
  last_sent: number | null;
  lost: number;
}

const TEST_LIMIT_MS = 40_000;

function stateOf({ problem, last_sent, lost }: Receiver) {
  if (!problem) return last_sent ? <Badge tone="good">Working</Badge> : <Badge>Not used yet</Badge>;
  return (
    <span class="text-bad two-lines">
      Failing: {problem}.{lost > 0 && ` ${plural(lost, 'alert')} never arrived.`}
    </span>
  );
}

const COLUMNS: Column<Receiver>[] = [
  { title: 'Receiver', width: 160, cell: ({ number, format }) => `${number}: ${format}` },
  { title: 'State', roomy: true, cell: stateOf },
  { title: 'Last sent', width: 130, cell: ({ last_sent }) => formatTime(last_sent) },
];

const NONE_CONFIGURED = (
  <p class="table-empty">
    Nobody is told of incidents. To be told, add a line such as{' '}
    <code class="break">XProfAlert https://hooks.slack.com/… format=slack</code> to httpd’s
    configuration.
  </p>
);

export function Receivers() {
  const resource = useApi<{ receivers: Receiver[] }>('api/alerts', {}, { refreshMs: REFRESH_MS });
  const test = useAction();
  const send = () =>
    request('api/alerts/test', {}, { method: 'POST', timeLimitMs: TEST_LIMIT_MS }).then(
      resource.reload,
    );
  const button = Boolean(resource.data?.receivers.length) && (
    <Button small disabled={test.busy} onClick={() => test.run(send)}>
      {test.busy ? 'Sending…' : 'Send a test'}
    </Button>
  );
  return (
    <Card flush title="Alerts" subtitle="In the order of XProfAlert" actions={button}>
      {test.error && <ErrorNotice error={test.error} />}
      <Loaded resource={resource}>
        {({ receivers }) => (
          <Table label="Receivers" columns={COLUMNS} rows={receivers} empty={NONE_CONFIGURED} />
        )}
      </Loaded>
    </Card>
  );
}
