/* SPDX-License-Identifier: Apache-2.0 */
import type { Frame, Profile } from './types';

export const ROOT = 0;

const UNKNOWN: Frame = { name: '[unknown]', kind: 'marker', file: '', line: 0 };

/** Reads a column at an index that the profile's own structure guarantees. */
export function cell(column: ArrayLike<number>, index: number): number {
  return column[index] ?? 0;
}

export interface Weights {
  value: ArrayLike<number>;
  samples: ArrayLike<number>;
  /** The baseline's value, brought to the same number of requests. */
  base: ArrayLike<number>;
}

/** A profile's tree of stacks, indexed once for every view of it. */
export class Stacks {
  readonly count: number;
  readonly parent: readonly number[];
  /** Per node. Frames that differ only in file or line are one function. */
  readonly functionOf: Int32Array;
  readonly self: Weights;
  readonly total: Weights;
  private readonly firstChild: Int32Array;
  private readonly nextSibling: Int32Array;

  constructor(readonly profile: Profile) {
    const { nodes, base, requests } = profile;
    const scale = base && base.requests > 0 && requests > 0 ? requests / base.requests : 1;
    this.count = nodes.parent.length;
    this.parent = nodes.parent;
    this.functionOf = functionsOfNodes(profile);
    this.self = {
      value: nodes.value,
      samples: nodes.samples,
      base: base ? base.node_value.map((value) => value * scale) : new Float64Array(this.count),
    };
    this.total = {
      value: this.sumUp(this.self.value),
      samples: this.sumUp(this.self.samples),
      base: this.sumUp(this.self.base),
    };
    this.firstChild = new Int32Array(this.count);
    this.nextSibling = new Int32Array(this.count);
    for (let node = this.count - 1; node > ROOT; node--) {
      const parent = cell(this.parent, node);
      this.nextSibling[node] = cell(this.firstChild, parent);
      this.firstChild[parent] = node;
    }
  }

  frameOf(node: number): Frame {
    return this.profile.frames[cell(this.profile.nodes.frame, node)] ?? UNKNOWN;
  }

  forEachChild(node: number, visit: (child: number) => void): void {
    for (let child = cell(this.firstChild, node); child; child = cell(this.nextSibling, child)) {
      visit(child);
    }
  }

  private sumUp(self: ArrayLike<number>): Float64Array {
    const total = Float64Array.from(self);
    for (let node = this.count - 1; node > ROOT; node--) {
      const parent = cell(this.parent, node);
      total[parent] = cell(total, parent) + cell(total, node);
    }
    return total;
  }
}

function functionsOfNodes({ frames, nodes }: Profile): Int32Array {
  const firstFrame = new Map<string, number>();
  const functions = frames.map(({ kind, name }, index) => {
    const key = `${kind} ${name}`;
    if (!firstFrame.has(key)) firstFrame.set(key, index);
    return firstFrame.get(key) ?? index;
  });
  return new Int32Array(nodes.frame).map((frame) => cell(functions, frame));
}
