/* SPDX-License-Identifier: Apache-2.0 */
import { cell, ROOT } from './stacks';
import type { Frame, Profile } from './types';

const OUTSIDE_PHP: Frame = { name: '[outside PHP]', kind: 'marker', file: '', line: 0 };

function isNative({ kind }: Frame): boolean {
  return kind === 'native' || kind === 'kernel';
}

export function mixesPhpAndNative({ frames }: Profile): boolean {
  return frames.some(isNative) && frames.some(({ kind }) => kind === 'php');
}

/** The same samples, with the cost of native frames charged to the PHP that called them. */
export function withoutNativeFrames(profile: Profile): Profile {
  const { frames, nodes, base } = profile;
  const kept = { parent: [ROOT], frame: [0], samples: [0], value: [0] };
  const keptBase = [0];
  const keep = (parent: number, frame: number) => {
    for (const column of [kept.samples, kept.value, keptBase]) column.push(0);
    kept.frame.push(frame);
    return kept.parent.push(parent) - 1;
  };
  const isOutside = (node: number) =>
    node === ROOT || frames[cell(kept.frame, node)]?.kind === 'thread';

  const keptNode = new Int32Array(nodes.parent.length);
  for (let node = 1; node < nodes.parent.length; node++) {
    const frame = cell(nodes.frame, node);
    const parent = cell(keptNode, cell(nodes.parent, node));
    let target = isNative(frames[frame] ?? OUTSIDE_PHP) ? parent : keep(parent, frame);
    keptNode[node] = target;

    const baseValue = cell(base?.node_value ?? [], node);
    if (cell(nodes.value, node) + baseValue === 0) continue;
    if (isOutside(target)) target = keep(target, frames.length);
    kept.samples[target] = cell(kept.samples, target) + cell(nodes.samples, node);
    kept.value[target] = cell(kept.value, target) + cell(nodes.value, node);
    keptBase[target] = cell(keptBase, target) + baseValue;
  }
  return {
    ...profile,
    frames: [...frames, OUTSIDE_PHP],
    nodes: kept,
    base: base && { ...base, node_value: keptBase },
    timeline: null,
  };
}
