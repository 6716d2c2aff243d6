/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentChildren } from 'preact';
import { Card } from '../../components/Card';
import { Properties } from '../../components/Stat';
import { equals } from '../../lib/filter';
import { formatBytes, formatClock, formatDay } from '../../lib/format';
import { searchLink } from '../../search/selection';
import type { Trace, Values } from './model';

type Item = [string, ComponentChildren];

function ValuesCard(props: { title: string; values: Values; optional?: boolean }) {
  const items = Object.entries(props.values)
    .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
    .map(([name, value]): Item => [
      name,
      <pre>{typeof value === 'string' ? value : JSON.stringify(value, null, 2)}</pre>,
    ]);
  if (items.length === 0)
    return props.optional ? null : <Card title={props.title} subtitle="Empty" flush />;
  return (
    <Card title={props.title}>
      <Properties items={items} />
    </Card>
  );
}

function generalItems(trace: Trace): Item[] {
  const { php } = trace;
  const isJob = trace.origin === 'job';
  const search = (key: string, value: string) =>
    value && <a href={searchLink(equals(key, value))}>{value}</a>;
  const items: Item[] = [
    isJob ? ['Command', trace.command] : ['URL', trace.url],
    ['Started', `${formatDay(trace.start)} ${formatClock(trace.start)}`],
    isJob ? ['Job', trace.endpoint] : ['Endpoint', search('endpoint', trace.endpoint)],
    ['Client', search('http.clientip', trace.clientip)],
    ['User', search('user', trace.user)],
    ['User id', search('user.id', trace.user_id)],
    ['User agent', trace.useragent],
    ['Protocol', trace.protocol],
    ['Bytes', !isJob && `${formatBytes(trace.bytes_in)} in, ${formatBytes(trace.bytes_out)} out`],
    ['Server', `${trace.host}, process ${trace.pid}`],
    ['PHP', php && `${php.version} (${php.sapi}), opcache ${php.opcache}`],
    ['Script', php?.script],
    ['Trace id', <code>{trace.id}</code>],
    ['W3C trace id', search('traceparent', trace.traceparent ?? '')],
  ];
  return items.filter(([, value]) => value);
}

export function RequestTab({ trace }: { trace: Trace }) {
  const { request, response } = trace;
  const optional = trace.origin === 'job';
  return (
    <div class="columns">
      <div class="stack">
        <Card title="General">
          <Properties items={generalItems(trace)} />
        </Card>
        <ValuesCard title="Annotations" values={trace.annotations} optional />
        <ValuesCard title="Labels" values={trace.labels} optional />
        <ValuesCard title="$_GET" values={request.get} optional={optional} />
        <ValuesCard title="$_POST" values={request.post} optional={optional} />
        <ValuesCard title="$_COOKIE" values={request.cookie} optional={optional} />
        <ValuesCard title="Response headers" values={response.headers} optional={optional} />
      </div>
      <div class="stack">
        <ValuesCard
          title={optional ? 'Environment' : '$_SERVER'}
          values={request.server}
          optional={optional}
        />
      </div>
    </div>
  );
}
