/* SPDX-License-Identifier: Apache-2.0 */
import { cell, ROOT, type Stacks } from './stacks';
import type { Frame } from './types';

const FILE_PREFIX = 'file:';

export interface Matches {
  frames: ReadonlySet<Frame>;
  /** Of the samples that have a match anywhere in their stack, each counted once. */
  value: number;
  base: number;
}

function asPattern(text: string): RegExp | undefined {
  try {
    return new RegExp(text, 'i');
  } catch {
    return undefined;
  }
}

/** A search for exactly one function. */
export function exactSearch(name: string): string {
  return `^${name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
}

/**
 * Text that no name contains is tried as a regular expression. Literal comes first, since the
 * backslashes and brackets of a pasted name are not meant as one. "file:" searches files.
 */
export function findMatches(stacks: Stacks, search: string): Matches | undefined {
  const field = search.startsWith(FILE_PREFIX) ? 'file' : 'name';
  const text = search.slice(field === 'file' ? FILE_PREFIX.length : 0).trim();
  if (!text) return undefined;

  const literal = text.toLowerCase();
  const candidates = stacks.profile.frames.slice(1);
  const containing = candidates.filter((frame) => frame[field].toLowerCase().includes(literal));
  const pattern = containing.length === 0 ? asPattern(text) : undefined;
  const frames = new Set(
    pattern ? candidates.filter((frame) => pattern.test(frame[field])) : containing,
  );

  const matches = { frames, value: 0, base: 0 };
  const inMatch = new Uint8Array(stacks.count);
  for (let node = ROOT + 1; node < stacks.count; node++) {
    if (cell(inMatch, cell(stacks.parent, node)) || frames.has(stacks.frameOf(node))) {
      inMatch[node] = 1;
      matches.value += cell(stacks.self.value, node);
      matches.base += cell(stacks.self.base, node);
    }
  }
  return matches;
}
