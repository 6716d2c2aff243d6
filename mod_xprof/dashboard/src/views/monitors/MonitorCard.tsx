/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useRef } from 'preact/hooks';
import { Badge } from '../../components/Badge';
import { Button } from '../../components/Button';
import { Card } from '../../components/Card';
import { tracesThrough } from '../../components/FunctionActions';
import { Notice } from '../../components/States';
import { classes } from '../../lib/classes';
import { useOnScreen } from '../../lib/useOnScreen';
import { Callees } from './Callees';
import { CapturePanel } from './CapturePanel';
import { FavouriteToggle, type Favourites } from './Favourites';
import { LatencyCharts } from './LatencyCharts';
import { targetName, type Monitor } from './model';
import { ValueGrid } from './ValueGrid';

interface Props {
  monitor: Monitor;
  monitors: Monitor[];
  favourites: Favourites;
  seconds: number;
  paused: boolean;
  /** The one that a link led to. */
  focused: boolean;
  onStart: (query: string) => void;
  onStop: () => void;
}

function StateBadge({ monitor, paused }: Pick<Props, 'monitor' | 'paused'>) {
  if (monitor.state === 'untimed') return <Badge tone="bad">Cannot be timed</Badge>;
  if (paused) return <Badge tone="warn">Paused</Badge>;
  return monitor.state === 'waiting' ? <Badge>Waiting</Badge> : <Badge tone="good">Live</Badge>;
}

export function MonitorCard(props: Props) {
  const { monitor, monitors, favourites, seconds, paused, focused, onStart, onStop } = props;
  const { query, mfa, state, message } = monitor;
  const isGrid = monitor.graph_type === 'grid';
  const Charts = isGrid ? ValueGrid : LatencyCharts;
  const card = useRef<HTMLElement>(null);
  // Polls are requests to the site's own server, so only monitors in sight make them.
  const polling = useOnScreen(card);
  useEffect(() => {
    if (focused) card.current?.scrollIntoView({ block: 'nearest' });
  }, [focused]);

  const actions = (
    <>
      {!mfa[0].startsWith('hook:') && (
        <Button variant="ghost" small icon="list" href={tracesThrough(targetName(mfa))}>
          Traces
        </Button>
      )}
      <FavouriteToggle favourites={favourites} query={query} />
      <Button variant="ghost" small icon="close" title="Stop monitoring" onClick={onStop} />
    </>
  );
  return (
    <article ref={card} class={classes('monitor', focused && 'focused')} aria-label={query}>
      <Card
        title={<code title={query}>{query}</code>}
        subtitle={<StateBadge monitor={monitor} paused={paused} />}
        actions={actions}
      >
        <div class="stack">
          {message && <Notice tone={state === 'untimed' ? 'warn' : undefined}>{message}</Notice>}
          {state !== 'untimed' && <Charts {...{ monitor, seconds, polling }} />}
          <Callees monitor={monitor} monitors={monitors} polling={polling} onPick={onStart} />
          {state !== 'untimed' && !isGrid && <CapturePanel monitor={monitor} polling={polling} />}
        </div>
      </Card>
    </article>
  );
}
