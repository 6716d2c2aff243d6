/* SPDX-License-Identifier: Apache-2.0 */
import { createSignal, useSignal } from './signal';

export type Theme = 'light' | 'dark';

const STORAGE_KEY = 'xprof.theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
const theme = createSignal<Theme>('light');

// A browser that blocks storage throws on access; the choice then lasts until reload.
function savedTheme(): string | null {
  try {
    return localStorage.getItem(STORAGE_KEY);
  } catch {
    return null;
  }
}

function apply(next: Theme): void {
  document.documentElement.dataset.theme = next;
  theme.set(next);
}

function applyPreference(): void {
  const saved = savedTheme();
  apply(saved === 'dark' || (saved !== 'light' && systemIsDark.matches) ? 'dark' : 'light');
}

applyPreference();
systemIsDark.addEventListener('change', applyPreference);

export function useTheme(): Theme {
  return useSignal(theme);
}

export function toggleTheme(): void {
  apply(theme.get() === 'dark' ? 'light' : 'dark');
  try {
    localStorage.setItem(STORAGE_KEY, theme.get());
  } catch {
    // See savedTheme().
  }
}

/** The current value of a token such as "--accent", for drawing on a canvas. */
export function cssColor(token: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(token).trim();
}
