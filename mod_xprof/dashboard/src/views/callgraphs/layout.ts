/* SPDX-License-Identifier: Apache-2.0 */
import { Graph, layout } from '@dagrejs/dagre';
import type { Cost, FunctionCost, Metric } from './model';

export interface Link {
  from: number;
  to: number;
  /** Null if the call goes through functions that are not drawn. */
  cost: Cost | null;
}

export interface Drawing {
  resource: Metric;
  reachable: number;
  nodes: FunctionCost[];
  /** The first link to each node comes from one that is already reached. */
  links: Link[];
}

interface Point {
  x: number;
  y: number;
}

export interface Placed {
  width: number;
  height: number;
  nodes: (FunctionCost & Point & { width: number; label: string })[];
  links: (Link & { path: string })[];
}

export const NODE_HEIGHT = 40;
export const NODE_PADDING = 8;
const CHARACTER_WIDTH = 7.3;
const MIN_TEXT_WIDTH = 164;
const LONGEST_LABEL = 30;

/** The end of a PHP name says most, and the start of a query or URL after one. */
function shorten(name: string): string {
  const characters = Array.from(name);
  if (characters.length <= LONGEST_LABEL) return name;
  if (name.includes('#')) return `${characters.slice(0, LONGEST_LABEL - 1).join('')}…`;
  return `…${characters.slice(1 - LONGEST_LABEL).join('')}`;
}

/**
 * One link to each node, which keeps all connected, and as many of the heaviest others. More are
 * a tangle, and slow to lay out.
 */
function chooseLinks({ nodes, links, resource }: Drawing): Link[] {
  const reached = new Set([0]);
  const needed: Link[] = [];
  const others: Link[] = [];
  for (const link of links) {
    (reached.has(link.to) ? others : needed).push(link);
    reached.add(link.to);
  }
  others.sort((a, b) => (b.cost?.[resource] ?? 0) - (a.cost?.[resource] ?? 0));
  return [...needed, ...others.slice(0, nodes.length)];
}

/** A curve from the first point to the last, drawn towards those between. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (index === 0 || !next) return `${index === 0 ? 'M' : 'L'}${x},${y}`;
      return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
    })
    .join('');
}

export function place(drawing: Drawing): Placed {
  const graph = new Graph();
  const size = {
    nodesep: 14,
    edgesep: 8,
    ranksep: 36,
    marginx: 16,
    marginy: 16,
    width: 0,
    height: 0,
  };
  graph.setGraph(size);

  // Dagre writes positions into the objects that it is given.
  const nodes = drawing.nodes.map((node, index) => {
    const label = shorten(node.name);
    const width = Math.max(label.length * CHARACTER_WIDTH, MIN_TEXT_WIDTH) + 2 * NODE_PADDING;
    const box = { width, height: NODE_HEIGHT, x: 0, y: 0 };
    graph.setNode(String(index), box);
    return { node, label, box };
  });
  const links = chooseLinks(drawing).map((link) => {
    const route = { points: [] as Point[] };
    graph.setEdge(String(link.from), String(link.to), route);
    return { link, route };
  });
  layout(graph);

  return {
    width: size.width,
    height: size.height,
    nodes: nodes.map(({ node, label, box }) => ({ ...node, label, ...box })),
    links: links.map(({ link, route }) => ({ ...link, path: curve(route.points) })),
  };
}
