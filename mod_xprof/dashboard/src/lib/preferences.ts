/* SPDX-License-Identifier: Apache-2.0 */
/* What this browser remembers. One that blocks storage throws, and then nothing is remembered. */

export function readPreference(name: string): string | null {
  try {
    return localStorage.getItem(`xprof.${name}`);
  } catch {
    return null;
  }
}

export function savePreference(name: string, value: string): void {
  try {
    localStorage.setItem(`xprof.${name}`, value);
  } catch {
    // The choice lasts until the page is reloaded.
  }
}
