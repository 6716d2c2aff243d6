/* SPDX-License-Identifier: Apache-2.0 */
import './flamegraph.css';
import { Popover } from '../components/Popover';

const FORMATS = [
  ['html', 'Flame graph', 'One HTML file to share'],
  ['tree', 'Call tree', 'The same file, opened as a tree'],
  ['pprof', 'pprof', 'For go tool pprof'],
  ['jfr', 'JFR', 'For the JDK’s jfr tool'],
  ['collapsed', 'Collapsed', 'For flamegraph.pl and speedscope'],
  ['flat', 'Flat', 'Functions by their own cost'],
  ['traces', 'Traces', 'Stacks, heaviest first'],
  ['summary', 'Summary', 'Sample counts'],
  ['json', 'JSON', 'What this page draws'],
] as const;

function downloadUrl(url: string, output: string): string {
  const link = new URL(url, location.origin + location.pathname);
  link.searchParams.set('output', output);
  link.searchParams.set('download', '1');
  return link.href;
}

/** A menu of the formats of any route that gives a profile. The URL may have parameters. */
export function ProfileDownloads({ url }: { url: string }) {
  return (
    <Popover button={{ small: true, icon: 'download', title: 'Download', children: 'Download' }}>
      {(close) => (
        <div class="flame-menu downloads">
          {FORMATS.map(([output, label, purpose]) => (
            <a key={output} href={downloadUrl(url, output)} download onClick={close}>
              {label}
              <span class="muted small">{purpose}</span>
            </a>
          ))}
        </div>
      )}
    </Popover>
  );
}
