/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { Meter } from '../../components/Stat';
import { formatCount, formatPercent } from '../../lib/format';
import { hrefWith, setParams, useRoute } from '../../lib/router';
import { ROOT, type Cost, type Lens } from './model';

const TYPING_PAUSE_MS = 200;

export function symbolLink(name: string): string {
  return hrefWith({ tab: 'symbol', symbol: name });
}

export function SymbolName({ name }: { name: string }) {
  return (
    <a class="quiet" href={symbolLink(name)} title={name}>
      <code>{name}</code>
    </a>
  );
}

interface CostProps {
  lens: Lens;
  cost: Cost;
  /** Of the whole, unless it is given. */
  share?: number;
  /** The share that fills the bar. */
  fullBar?: number;
}

export function CostCell({ lens, cost, share, fullBar = 1 }: CostProps) {
  const part = share ?? lens.share(cost);
  return (
    <span class="row cost">
      <span class="cost-value">{lens.show(cost)}</span>
      <Meter share={part / fullBar} />
      <span class="cost-share muted small">{formatPercent(part)}</span>
    </span>
  );
}

/** Keeps the page's `match` parameter. */
export function MatchBox({ label = 'Find a function' }: { label?: string }) {
  const { match = '' } = useRoute().params;
  const [typed, setTyped] = useState<string | undefined>(undefined);
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      setParams({ match: typed }, { replace: true });
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      class="input symbol-search"
      type="search"
      aria-label={label}
      placeholder={label}
      value={typed ?? match}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

/** The server sorts and cuts long tables; this asks it for more. */
export function MoreRows(props: { shown: number; matched: number; onMore: () => void }) {
  if (props.shown >= props.matched) return null;
  return (
    <div class="table-more">
      <Button variant="ghost" small onClick={props.onMore}>
        Show more of {formatCount(props.matched)}
      </Button>
    </div>
  );
}

/** The function below which traces and the graph are shown. */
export function useRoot(): string {
  return useRoute().params.root ?? ROOT;
}

export function ResetRoot() {
  if (useRoot() === ROOT) return null;
  return (
    <Button small icon="arrowLeft" onClick={() => setParams({ root: '' })}>
      Back to {ROOT}
    </Button>
  );
}
