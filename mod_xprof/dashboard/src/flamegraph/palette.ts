/* SPDX-License-Identifier: Apache-2.0 */
import type { Theme } from '../lib/theme';
import type { Box } from './boxes';
import type { FrameKind } from './types';

export const KINDS: Record<FrameKind, { label: string; hue: number; saturation: number }> = {
  php: { label: 'PHP', hue: 246, saturation: 80 },
  builtin: { label: 'PHP built-in', hue: 172, saturation: 52 },
  native: { label: 'Native', hue: 33, saturation: 78 },
  kernel: { label: 'Kernel', hue: 4, saturation: 76 },
  thread: { label: 'Thread', hue: 220, saturation: 14 },
  marker: { label: 'Other', hue: 220, saturation: 14 },
};

function hsl(hue: number, saturation: number, lightness: number): string {
  return `hsl(${Math.round(hue)} ${Math.round(saturation)}% ${Math.round(lightness)}%)`;
}

/** From -1 to 1, and always the same for the same text. */
function scatter(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  }
  return ((hash >>> 8) % 17) / 8 - 1;
}

/** The kind sets the colour. The name varies it a little, to tell neighbours apart. */
export function kindColor(theme: Theme, kind: FrameKind, name = ''): string {
  const { hue, saturation } = KINDS[kind];
  const shift = name ? scatter(name) : 0;
  const varied = hue + shift * (kind === 'native' ? 7 : 14);
  return theme === 'dark'
    ? hsl(varied, saturation * 0.55, (kind === 'php' ? 44 : 33) + shift * 2)
    : hsl(varied, saturation, (kind === 'php' ? 85 : 79) + shift * 2);
}

/** Red for growth and blue for shrinkage; `change` is from -1 to 1. */
export function changeColor(theme: Theme, change: number): string {
  const strength = Math.min(Math.abs(change), 1) ** 0.6;
  const hue = change > 0 ? 2 : 212;
  return theme === 'dark'
    ? hsl(hue, 62 * strength, 24 + 19 * strength)
    : hsl(hue, 90 * Math.min(strength * 2, 1), 91 - 22 * strength);
}

export function matchColor(theme: Theme): string {
  return theme === 'dark' ? hsl(318, 62, 44) : hsl(318, 92, 78);
}

/**
 * The change that gets the full colour: the largest in view, but no less than a twentieth of the
 * total, so that two like profiles look alike instead of showing their noise.
 */
export function fullChange(root: Box, boxes: Iterable<{ box: Box }>): number {
  let largest = Math.max(root.value, root.base) / 20;
  for (const { box } of boxes) largest = Math.max(largest, Math.abs(box.value - box.base));
  return largest;
}
