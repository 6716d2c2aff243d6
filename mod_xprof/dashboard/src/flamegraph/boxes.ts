/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The three ways to merge stacks into boxes. A box works out its children when they are first
 * asked for, so the cost of a view follows what is visible and not the size of the profile.
 */
import { cell, ROOT, type Stacks, type Weights } from './stacks';
import type { Frame, Profile } from './types';

export class Box {
  value = 0;
  samples = 0;
  base = 0;
  /** Along the X axis, in the profile's unit. */
  start = 0;
  width = 0;
  readonly depth: number;
  private known: Box[] | undefined;

  constructor(
    readonly parent: Box | undefined,
    /** Of the frames merged here, the heaviest: its line is the one to look at. */
    readonly frame: Frame,
    private readonly expand: (box: Box) => Box[],
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** From left to right. */
  get children(): Box[] {
    return (this.known ??= this.expand(this));
  }

  /** The value that no child accounts for. */
  get self(): number {
    return this.children.reduce((rest, child) => rest - child.value, this.value);
  }
}

/** What a box is made of: pairs of a node that gives the frame, and a node that gives weight. */
type Parts = number[];
type Step = (node: number, weighed: number, add: (node: number, weighed: number) => void) => void;

interface Merging {
  stacks: Stacks;
  weights: Weights;
  step: Step;
}

function heaviestFrame({ stacks, weights }: Merging, parts: Parts): Frame {
  if (parts.length === 2) return stacks.frameOf(cell(parts, 0));
  const sums = new Map<Frame, number>();
  let best = stacks.frameOf(cell(parts, 0));
  for (let index = 0; index < parts.length; index += 2) {
    const frame = stacks.frameOf(cell(parts, index));
    const sum = (sums.get(frame) ?? 0) + cell(weights.value, cell(parts, index + 1));
    sums.set(frame, sum);
    if (sum > (sums.get(best) ?? 0)) best = frame;
  }
  return best;
}

function mergedBox(merging: Merging, parent: Box | undefined, parts: Parts): Box {
  const { weights } = merging;
  const box = new Box(parent, heaviestFrame(merging, parts), (self) =>
    mergedChildren(merging, self, parts),
  );
  for (let index = 1; index < parts.length; index += 2) {
    const weighed = cell(parts, index);
    box.value += cell(weights.value, weighed);
    box.samples += cell(weights.samples, weighed);
    box.base += cell(weights.base, weighed);
  }
  // Both sides of a comparison take room, so that a function which has gone still shows.
  box.width = box.value + box.base;
  return box;
}

function mergedChildren(merging: Merging, box: Box, parts: Parts): Box[] {
  const groups = new Map<number, Parts>();
  const add = (node: number, weighed: number) => {
    const key = cell(merging.stacks.functionOf, node);
    const group = groups.get(key);
    if (group) group.push(node, weighed);
    else groups.set(key, [node, weighed]);
  };
  for (let index = 0; index < parts.length; index += 2) {
    merging.step(cell(parts, index), cell(parts, index + 1), add);
  }
  const children = [...groups.values()]
    .map((group) => mergedBox(merging, box, group))
    .filter((child) => child.width > 0)
    .sort((a, b) => (a.frame.name < b.frame.name ? -1 : 1));
  let start = box.start;
  for (const child of children) {
    child.start = start;
    start += child.width;
  }
  return children;
}

/** Callers first, and siblings in name order. */
export function mergeFromRoot(stacks: Stacks): Box {
  const step: Step = (node, _, add) => stacks.forEachChild(node, (child) => add(child, child));
  return mergedBox({ stacks, weights: stacks.total, step }, undefined, [ROOT, ROOT]);
}

/** Innermost frames first, then their callers. A thread's frame stays outermost. */
export function mergeFromLeaves(stacks: Stacks): Box {
  const threadOf = new Int32Array(stacks.count);
  const leaves: Parts = [ROOT, ROOT];
  for (let node = 1; node < stacks.count; node++) {
    const parent = cell(stacks.parent, node);
    const isThread = parent === ROOT && stacks.frameOf(node).kind === 'thread';
    threadOf[node] = isThread ? node : cell(threadOf, parent);
    if (cell(stacks.self.value, node) + cell(stacks.self.base, node) > 0) leaves.push(ROOT, node);
  }
  const step: Step = (node, leaf, add) => {
    const thread = cell(threadOf, leaf);
    const next = node === thread ? leaf : cell(stacks.parent, node);
    if (node === ROOT && thread !== ROOT) add(thread, leaf);
    else if (next !== thread) add(next, leaf);
  };
  return mergedBox({ stacks, weights: stacks.self, step }, undefined, leaves);
}

/** A moment of the timeline, with its stack outermost first. */
interface Moment {
  start: number;
  end: number;
  value: number;
  samples: number;
  path: number[];
}

function momentsOf(stacks: Stacks, timeline: NonNullable<Profile['timeline']>): Moment[] {
  const paths = new Map<number, number[]>();
  let end = 0;
  return timeline.node.map((leaf, index) => {
    let path = paths.get(leaf);
    if (!path) {
      path = [];
      for (let node = leaf; node !== ROOT; node = cell(stacks.parent, node)) path.push(node);
      paths.set(leaf, path.reverse());
    }
    const offset = cell(timeline.offset_ns, index);
    const value = cell(timeline.value, index);
    const start = Math.max(offset, end);
    end = Math.max(offset + value, start);
    return { start, end, value, samples: cell(timeline.samples, index), path };
  });
}

function timedBox(stacks: Stacks, parent: Box | undefined, moments: Moment[]): Box {
  const sums = new Map<number, number>();
  let best = ROOT;
  for (const { path, value } of parent ? moments : []) {
    const node = cell(path, parent?.depth ?? 0);
    const sum = (sums.get(node) ?? 0) + value;
    sums.set(node, sum);
    if (sum >= (sums.get(best) ?? 0)) best = node;
  }
  const box = new Box(parent, stacks.frameOf(best), (self) => timedChildren(stacks, self, moments));
  for (const { value, samples } of moments) {
    box.value += value;
    box.samples += samples;
  }
  box.start = moments[0]?.start ?? 0;
  box.width = (moments.at(-1)?.end ?? 0) - box.start;
  return box;
}

function timedChildren(stacks: Stacks, box: Box, moments: Moment[]): Box[] {
  // A timer's jitter leaves small gaps that are no break in the call.
  const jitter = stacks.profile.interval / 2;
  const runs: Moment[][] = [];
  let previous = { key: -1, end: 0 };
  for (const moment of moments) {
    const node = moment.path[box.depth];
    const key = node === undefined ? -1 : cell(stacks.functionOf, node);
    if (key >= 0) {
      if (key !== previous.key || moment.start - previous.end > jitter) runs.push([]);
      runs.at(-1)?.push(moment);
    }
    previous = { key, end: moment.end };
  }
  return runs.map((run) => timedBox(stacks, box, run));
}

/** Time on the X axis: only neighbouring samples merge. */
export function mergeInTimeOrder(stacks: Stacks): Box {
  const { timeline, duration_ns } = stacks.profile;
  const root = timedBox(stacks, undefined, timeline ? momentsOf(stacks, timeline) : []);
  root.width = Math.max(duration_ns, root.start + root.width);
  root.start = 0;
  return root;
}
