/* SPDX-License-Identifier: Apache-2.0 */
import { ApiError, apiUrl, refusal } from '../../lib/api';
import { formatBytes } from '../../lib/format';
import type { Labels } from './model';

/** The server's limit. A browser that is refused in mid-upload shows no reason. */
const MAX_BYTES = 256 * 1024 * 1024;
const PART_OVERHEAD = 400;

const [ACCEPTED, ALL_KNOWN] = [202, 409];
const MOST_TRIES = 10;

export interface Stored {
  stored: number;
  duplicates: number;
  /** Of the first profile, whether it was new or not. */
  id: string;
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
    let tries = 0;
    const send = () => {
      tries++;
      request.open('POST', apiUrl('upload/profiles', { labels: JSON.stringify(labels) }));
      request.send(form);
    };
    request.onload = () => {
      if (request.status === ACCEPTED || request.status === ALL_KNOWN) {
        resolve({
          stored: Number(header('XProf-Stored')),
          duplicates: Number(header('XProf-Duplicates')),
          id: decodeURIComponent(header('XProf-Id') ?? ''),
        });
      } else if (header('Retry-After') && tries < MOST_TRIES) {
        setTimeout(send, 1000 * Number(header('Retry-After')));
      } else {
        reject(refusal(request.status, header('Content-Type'), request.responseText));
      }
    };
    send();
  });
}
