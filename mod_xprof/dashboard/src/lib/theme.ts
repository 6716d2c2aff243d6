/* SPDX-License-Identifier: Apache-2.0 */
import { readPreference, savePreference } from './preferences';
import { createSignal, useSignal } from './signal';

export type Theme = 'light' | 'dark';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const theme = createSignal<Theme>('light');

function apply(next: Theme): void {
  document.documentElement.dataset.theme = next;
  theme.set(next);
}

function applyPreference(): void {
  const saved = readPreference('theme');
  apply(saved === 'dark' || (saved !== 'light' && systemIsDark.matches) ? 'dark' : 'light');
}

applyPreference();
systemIsDark.addEventListener('change', applyPreference);

export function useTheme(): Theme {
  return useSignal(theme);
}

export function toggleTheme(): void {
  apply(theme.get() === 'dark' ? 'light' : 'dark');
  savePreference('theme', theme.get());
}

/** The current value of a token such as "--accent", for drawing on a canvas. */
export function cssColor(token: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(token).trim();
}
