/* SPDX-License-Identifier: Apache-2.0 */
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { useHealth } from './health';

/** The release whose code is being shown, if that is known. */
export const Release = createContext<string | undefined>(undefined);

const segments = (path: string) => path.split('/').filter(Boolean);
const escaped = (path: string) => path.split('/').map(encodeURIComponent).join('/');

/** The file's path from a directory in which `*` stands for any one name, if it lies there. */
function pathFrom(root: string, file: string): string | undefined {
  if (!root) return file;
  const [wanted, names] = [segments(root), segments(file)];
  const isBelow = wanted.every((name, depth) => name === '*' || name === names[depth]);
  return isBelow ? names.slice(wanted.length).join('/') : undefined;
}

/** Where XProfSourceLink leads for this line. */
export function useSourceLink(file: string, line: number): string | undefined {
  const links = useHealth().health?.source_links ?? [];
  const release = useContext(Release) ?? 'HEAD';
  // PHP names code from eval() after its caller: "/srv/a.php(3) : eval()'d code".
  if (!file.startsWith('/') || file.endsWith("'d code")) return undefined;
  for (const { template, root } of links) {
    const path = pathFrom(root, file);
    if (!path) continue;
    return template
      .replaceAll('{file}', escaped(path))
      .replaceAll('{line}', String(line || 1))
      .replaceAll('{release}', escaped(release));
  }
  return undefined;
}
