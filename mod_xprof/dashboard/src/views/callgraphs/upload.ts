/* SPDX-License-Identifier: Apache-2.0 */
import { ApiError, apiUrl, refusal } from '../../lib/api';
import { formatBytes } from '../../lib/format';
import type { Labels } from './model';

/** The server's limit. A browser that is refused in mid-upload shows no reason. */
const MAX_BYTES = 256 * 1024 * 1024;
const PART_OVERHEAD = 400;

export interface Stored {
  stored: number;
  duplicates: number;
}

/** "app=shop, release=2.1". */
export function parseLabels(text: string): Labels {
  const pairs = text.split(',').filter((pair) => pair.trim());
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, name, value] = /^\s*([^=]*?)\s*=\s*(.*?)\s*$/.exec(pair) ?? [];
      if (!name || !value) throw new ApiError(`Write the label “${pair.trim()}” as name=value.`, 0);
      return [name, value];
    }),
  );
}

/** XMLHttpRequest, as fetch() cannot report an upload's progress. */
export function upload(files: File[], labels: Labels, onProgress: (share: number) => void) {
  return new Promise<Stored>((resolve, reject) => {
    const bytes = files.reduce((sum, { size }) => sum + size + PART_OVERHEAD, 0);
    if (bytes > MAX_BYTES) {
      const limit = formatBytes(MAX_BYTES);
      throw new ApiError(
        `These files hold ${formatBytes(bytes)}. Send at most ${limit} at once.`,
        0,
      );
    }
    const form = new FormData();
    for (const file of files) form.append('profiles', file);

    const request = new XMLHttpRequest();
    const header = (name: string) => request.getResponseHeader(name);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () =>
      reject(new ApiError('The upload broke off. If you dropped a folder, drop its files.', 0));
    request.onload = () => {
      if (request.status === 202) {
        const [stored, duplicates] = [header('XProf-Stored'), header('XProf-Duplicates')];
        resolve({ stored: Number(stored), duplicates: Number(duplicates) });
      } else {
        reject(refusal(request.status, header('Content-Type'), request.responseText));
      }
    };
    request.open('POST', apiUrl('upload/profiles', { labels: JSON.stringify(labels) }));
    request.send(form);
  });
}
