/* SPDX-License-Identifier: Apache-2.0 */
/** Joins class names, leaving out those that are switched off. */
export function classes(...names: (string | false | null | undefined)[]): string {
  return names.filter(Boolean).join(' ');
}
