/* SPDX-License-Identifier: Apache-2.0 */
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import { classes } from '../../lib/classes';
import { formatPercent, plural } from '../../lib/format';
import { useWidth } from '../../lib/useWidth';
import { symbolLink } from './cells';
import { NODE_HEIGHT, NODE_PADDING, place, type Drawing, type Placed } from './layout';
import type { Cost, Lens } from './model';

const ZOOM_STEP = 1.25;
const SMALLEST_READABLE = 0.7;
const STRONGEST_TINT_PERCENT = 42;

/** From 0 to 1. The root spreads out the small shares, which most are. */
function strength(cost: Cost | null, whole: number, { metric }: Lens): number {
  return whole > 0 ? Math.sqrt(Math.min(Math.max(cost?.[metric] ?? 0, 0) / whole, 1)) : 0;
}

interface BoxProps {
  node: Placed['nodes'][number];
  lens: Lens;
  heat: number;
  onPoint: (pointed: boolean) => void;
}

function Box({ node, lens, heat, onPoint }: BoxProps) {
  const { name, inclusive, exclusive, width } = node;
  const describe = (cost: Cost) => `${lens.show(cost)} (${formatPercent(lens.share(cost))})`;
  const tint = `color-mix(in srgb, var(--bad) ${heat * STRONGEST_TINT_PERCENT}%, var(--surface))`;
  return (
    <a
      class="graph-node"
      href={symbolLink(name)}
      aria-label={name}
      onPointerEnter={() => onPoint(true)}
      onPointerLeave={() => onPoint(false)}
    >
      <title>
        {`${name}\nInclusive ${describe(inclusive)}\nExclusive ${describe(exclusive)}\n` +
          `Calls ${lens.showCalls(inclusive)}`}
      </title>
      <g transform={`translate(${node.x - width / 2} ${node.y - NODE_HEIGHT / 2})`}>
        <rect width={width} height={NODE_HEIGHT} rx={5} style={{ fill: tint }} />
        <text class="mono" x={NODE_PADDING} y={16}>
          {node.label}
        </text>
        <text class="graph-figures" x={NODE_PADDING} y={32}>
          {lens.show(exclusive)} of {lens.show(inclusive)}
        </text>
        <text class="graph-figures" x={width - NODE_PADDING} y={32} text-anchor="end">
          {inclusive.ct !== undefined && `${lens.showCalls(inclusive)}×`}
        </text>
      </g>
    </a>
  );
}

function dragToScroll(event: PointerEvent) {
  if (event.buttons === 1 && event.pointerType === 'mouse' && event.target instanceof SVGElement) {
    (event.currentTarget as HTMLElement).scrollBy(-event.movementX, -event.movementY);
  }
}

export function GraphPicture({ drawing, lens }: { drawing: Drawing; lens: Lens }) {
  const placed = useMemo(() => place(drawing), [drawing]);
  const frame = useRef<HTMLDivElement>(null);
  const fitting = Math.min(useWidth(frame) / placed.width || 1, 1);
  const [zoom, setZoom] = useState<number | undefined>(undefined);
  const [pointed, setPointed] = useState(-1);
  const scale = zoom ?? Math.max(fitting, SMALLEST_READABLE);
  const omitted = drawing.links.length - placed.links.length;
  const [root] = placed.nodes;
  const whole = root?.inclusive[lens.metric] ?? 0;
  const hottest = Math.max(...placed.nodes.map(({ exclusive }) => exclusive[lens.metric] ?? 0));

  const costliest = placed.nodes.find(({ exclusive }) => exclusive[lens.metric] === hottest);

  useLayoutEffect(() => {
    const { x = 0, y = 0 } = costliest ?? {};
    frame.current?.scrollTo({
      left: x * scale - frame.current.clientWidth / 2,
      // As little as will do, which keeps most of its callers in sight.
      top: (y + NODE_HEIGHT) * scale - frame.current.clientHeight,
    });
  }, [costliest, scale]);

  return (
    <div class="graph">
      <div class="row graph-zoom">
        <Button small title="Zoom out" onClick={() => setZoom(Math.max(scale / ZOOM_STEP, 0.05))}>
          −
        </Button>
        <Button small title="Zoom in" onClick={() => setZoom(Math.min(scale * ZOOM_STEP, 2))}>
          +
        </Button>
        <Button small onClick={() => setZoom(fitting)}>
          Fit
        </Button>
      </div>
      <div class="graph-frame" ref={frame} onPointerMove={dragToScroll}>
        <svg
          role="group"
          aria-label="Call graph"
          width={Math.floor(placed.width * scale)}
          height={Math.floor(placed.height * scale)}
          viewBox={`0 0 ${placed.width} ${placed.height}`}
        >
          <marker
            id="graph-arrow"
            markerUnits="userSpaceOnUse"
            markerWidth={9}
            markerHeight={9}
            refX={8}
            refY={4.5}
            orient="auto"
          >
            <path d="M0 0.5 9 4.5 0 8.5z" />
          </marker>
          {placed.links.map(({ from, to, cost, path }) => (
            <path
              key={`${from} ${to}`}
              class={classes(
                'graph-link',
                !cost && 'indirect',
                [from, to].includes(pointed) && 'lit',
              )}
              d={path}
              stroke-width={1 + 3 * strength(cost, whole, lens)}
              marker-end="url(#graph-arrow)"
            >
              <title>
                {cost
                  ? `${lens.show(cost)}, calls ${lens.showCalls(cost)}`
                  : 'Through functions that are not drawn'}
              </title>
            </path>
          ))}
          {placed.nodes.map((node, index) => (
            <Box
              key={node.name}
              node={node}
              lens={lens}
              heat={strength(node.exclusive, hottest, lens)}
              onPoint={(isPointed) => setPointed(isPointed ? index : -1)}
            />
          ))}
        </svg>
      </div>
      <p class="muted small graph-legend">
        A box gives exclusive of inclusive time, and calls. The redder it is, the more the function
        costs by itself.
        {omitted > 0 &&
          ` Left out for clarity: ${plural(omitted, 'light link')}; DOT has them all.`}
      </p>
    </div>
  );
}
