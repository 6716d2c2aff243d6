/* SPDX-License-Identifier: Apache-2.0 */
import { cell, ROOT, Stacks } from '../../flamegraph/stacks';
import type { Profile } from '../../flamegraph/types';

export const NS_PER_MS = 1e6;

/** A function's own time under one caller, in milliseconds per request. */
export interface Difference {
  name: string;
  caller: string;
  selectedMs: number;
  baseMs: number;
  changeMs: number;
}

/** Largest change first. Callers are kept apart, since a built-in alone says nothing of the cause. */
export function rankDifferences(profile: Profile): Difference[] {
  const stacks = new Stacks(profile);
  const perRequest = (column: ArrayLike<number>, node: number) =>
    cell(column, node) / NS_PER_MS / profile.requests;
  const pairs = new Map<string, Omit<Difference, 'changeMs'>>();
  for (let node = ROOT + 1; node < stacks.count; node++) {
    const parent = cell(stacks.parent, node);
    const { name } = stacks.frameOf(node);
    const caller = parent === ROOT ? '' : stacks.frameOf(parent).name;
    const key = `${caller}\0${name}`;
    const pair = pairs.get(key) ?? { name, caller, selectedMs: 0, baseMs: 0 };
    pair.selectedMs += perRequest(stacks.self.value, node);
    pair.baseMs += perRequest(stacks.self.base, node);
    pairs.set(key, pair);
  }
  return [...pairs.values()]
    .map((pair) => ({ ...pair, changeMs: pair.selectedMs - pair.baseMs }))
    .filter(({ changeMs }) => changeMs !== 0)
    .sort((a, b) => Math.abs(b.changeMs) - Math.abs(a.changeMs));
}
