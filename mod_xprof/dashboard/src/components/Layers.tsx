/* SPDX-License-Identifier: Apache-2.0 */
import './code.css';
import { Swatch } from '../charts/Legend';
import { formatMs, formatPercent } from '../lib/format';

/** Where requests spent their time. */
export interface Layers {
  php_ms: number;
  db_ms: number;
  cache_ms?: number;
  remote_ms: number;
  wait_ms: number;
  httpd_ms: number;
}

export const LAYERS = [
  { key: 'php_ms', label: 'PHP', color: '--php', filter: '' },
  { key: 'db_ms', label: 'Database', color: '--database', filter: 'db.count > 0' },
  { key: 'cache_ms', label: 'Cache', color: '--cache', filter: 'cache.time > 0' },
  { key: 'remote_ms', label: 'Remote', color: '--remote', filter: 'remote.count > 0' },
  { key: 'wait_ms', label: 'Waiting', color: '--wait', filter: 'wait.time > 0' },
  { key: 'httpd_ms', label: 'httpd', color: '--httpd', filter: '' },
] as const;

/** The layers worth naming for these figures. Many sites have no cache. */
export function layersOf(...figures: Layers[]) {
  return LAYERS.filter(({ key }) => key !== 'cache_ms' || figures.some((it) => it.cache_ms));
}

export function layerMs(layers: Layers, key: keyof Layers): number {
  return layers[key] ?? 0;
}

function totalMs(layers: Layers): number {
  return LAYERS.reduce((total, { key }) => total + layerMs(layers, key), 0);
}

/** A bar split by layer, as long as their total is against fullMs. */
export function LayerBar({
  layers,
  fullMs = totalMs(layers),
}: {
  layers: Layers;
  fullMs?: number;
}) {
  const present = LAYERS.filter(({ key }) => layerMs(layers, key) > 0);
  const description = present
    .map(({ key, label }) => {
      const share = formatPercent(layerMs(layers, key) / totalMs(layers));
      return `${label} ${formatMs(layers[key])} (${share})`;
    })
    .join('\n');
  return (
    <span class="meter layer-bar" role="img" aria-label={description} title={description}>
      {present.map(({ key, color }) => (
        <span
          key={key}
          style={{
            width: `${(100 * layerMs(layers, key)) / fullMs}%`,
            background: `var(${color})`,
          }}
        />
      ))}
    </span>
  );
}

/** The bar, with each layer's figure beside it. */
export function LayerSplit({ layers }: { layers: Layers }) {
  return (
    <div class="row wrap layer-split">
      <LayerBar layers={layers} />
      <div class="legend">
        {layersOf(layers).map(({ key, label, color }) => (
          <span key={key}>
            <Swatch color={color} />
            {label} <strong>{formatMs(layers[key])}</strong>
          </span>
        ))}
      </div>
    </div>
  );
}
