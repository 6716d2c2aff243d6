/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { LinkedFlameGraph } from '../../components/LinkedFlameGraph';
import { Empty, Loaded } from '../../components/States';
import type { Profile } from '../../flamegraph/types';
import { apiUrl } from '../../lib/api';
import { formatMs } from '../../lib/format';
import { useApi } from '../../lib/useApi';
import type { Trace } from './model';

function whyNoSamples({ php }: Trace): string {
  if (!php) return 'This request ran no PHP, or ran it without the xprof extension.';
  const interval = formatMs(php.sample_interval_ms);
  return (
    php.sampling_problem || `PHP finished before its first sample; one is taken every ${interval}.`
  );
}

export function FlameTab({ trace }: { trace: Trace }) {
  const path = `api/traces/${encodeURIComponent(trace.id)}/profile`;
  const profile = useApi<Profile>(path, { output: 'json' });
  return (
    <Loaded resource={profile}>
      {(data) =>
        data.samples === 0 ? (
          <Card>
            <Empty icon="flame" title="No samples">
              {whyNoSamples(trace)}
            </Empty>
          </Card>
        ) : (
          <LinkedFlameGraph profile={data} url={apiUrl(path)} />
        )
      }
    </Loaded>
  );
}
