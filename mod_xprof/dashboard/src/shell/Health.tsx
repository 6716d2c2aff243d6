/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useState } from 'preact/hooks';
import { Button } from '../components/Button';
import { Popover } from '../components/Popover';
import { Properties } from '../components/Stat';
import { ErrorNotice, Notice } from '../components/States';
import { outage } from '../lib/api';
import { formatAgo, formatBytes, formatCount, formatTime, plural } from '../lib/format';
import { healthSignal, useHealth, type Health, type Probe, type Reach } from '../lib/health';
import { readPreference, savePreference } from '../lib/preferences';
import { useSignal } from '../lib/signal';
import { useApi } from '../lib/useApi';

/** Health costs the server nothing, so a wait of 4 s means that no worker is free. */
const POLL = { refreshMs: 5000, timeLimitMs: 4000, urgent: true };

export function useHealthPolling(): void {
  const { data, error, reload } = useApi<Health>('api/health', {}, POLL);
  useEffect(() => healthSignal.set({ health: data, error, reload }), [data, error, reload]);
}

/** The server's health, where an unanswered request of any view counts as an error. */
function useServerState() {
  const { error, ...rest } = useHealth();
  return { ...rest, error: useSignal(outage) ?? (error?.status === 0 ? undefined : error) };
}

/** No problem on a server without PHP, so it can be dismissed. */
function MissingProbe() {
  const [dismissed, setDismissed] = useState(readPreference('missing-probe') === 'dismissed');
  if (dismissed) return null;
  const dismiss = () => {
    savePreference('missing-probe', 'dismissed');
    setDismissed(true);
  };
  return (
    <Notice
      action={<Button variant="ghost" small icon="close" title="Dismiss" onClick={dismiss} />}
    >
      No PHP probe has been seen yet. For PHP's functions, queries and errors, add{' '}
      <code>extension=xprof.so</code> to php.ini, restart PHP and request a PHP page.
    </Notice>
  );
}

/** Says what is missing or broken, above every view. */
export function HealthBanner() {
  const { health, error, reload } = useServerState();
  if (error) {
    const message = `${error.message} What you see may be out of date; retrying.`;
    return <ErrorNotice error={new Error(message)} onRetry={reload} />;
  }
  return (
    <>
      {health?.probes?.length === 0 && !health.problems?.length && <MissingProbe />}
      {health?.problems?.map((problem) => (
        <Notice key={problem} tone="warn">
          {problem}
        </Notice>
      ))}
    </>
  );
}

function describeProbe({ php_version, sapi, monitors, message, last_seen }: Probe): string {
  const method = { patch: 'monitors by patching', observer: 'monitors by observer', none: '' };
  const monitoring = method[monitors] || `no monitors: ${message ?? 'unavailable'}`;
  return `PHP ${php_version} (${sapi}), seen ${formatAgo(last_seen)}; ${monitoring}`;
}

const CLASSES = { slow_or_failed: 'Slow or failed', routine: 'Routine', client_errors: '4xx' };

function describeReach({ oldest, thinned_until }: Reach): string {
  if (oldest === null) return 'None stored';
  const since = `Back to ${formatTime(oldest)}`;
  return thinned_until === null ? since : `${since}, thinned until ${formatTime(thinned_until)}`;
}

function SiteDetails({ version, sites }: { version: string; sites: string[] }) {
  return (
    <Properties
      items={[
        ['Version', version],
        ['Sites', sites.join(', ')],
        ['Licences', <a href="assets/licences.txt">Bundled packages</a>],
      ]}
    />
  );
}

function HealthDetails({ health }: { health: Health }) {
  const { server, collector, probes = [], store, dropped = {} } = health;
  if (health.sites) return <SiteDetails version={health.version} sites={health.sites} />;
  const reaches = Object.entries(CLASSES).flatMap(([name, label]): [string, string][] => {
    const reach = store?.reach?.[name];
    return reach ? [[label, describeReach(reach)]] : [];
  });
  const drops = Object.entries(dropped).filter(([, count]) => count > 0);
  const lines = (texts: string[], none: string) =>
    texts.length ? texts.map((text) => <p key={text}>{text}</p>) : none;
  return (
    <Properties
      items={[
        ['Version', health.version],
        ['httpd', server ? `${server.mpm} MPM, started ${formatAgo(server.started)}` : 'Unknown'],
        [
          'Collector',
          collector?.running ? `Running, ${plural(collector.restarts, 'restart')}` : 'Not running',
        ],
        ['PHP probe', lines(probes.map(describeProbe), 'None seen')],
        ['Store', store && `${formatBytes(store.bytes)} of ${formatBytes(store.max_bytes)}`],
        ...reaches,
        [
          'Dropped',
          lines(
            drops.map(([name, count]) => `${formatCount(count)} ${name.replaceAll('_', ' ')}`),
            'Nothing',
          ),
        ],
        ['Licences', <a href="assets/licences.txt">Bundled packages</a>],
      ]}
    />
  );
}

export function HealthButton() {
  const { health, error } = useServerState();
  if (!health && !error) return null;
  const problems = health?.problems?.length ?? 0;
  const tone = error ? 'bad' : problems ? 'warn' : 'good';
  const text = error ? 'No answer' : problems ? plural(problems, 'problem') : 'Healthy';
  const children = [<span class={`dot text-${tone}`} />, <span class="health-text">{text}</span>];
  return (
    <Popover button={{ variant: 'ghost', title: 'Health of the profiler', children }}>
      {() => (health ? <HealthDetails health={health} /> : error?.message)}
    </Popover>
  );
}
