/* SPDX-License-Identifier: Apache-2.0 */
import { Examples, type Example } from '../../components/Examples';
import { Popover } from '../../components/Popover';
import { Properties } from '../../components/Stat';

export const FIRST_EXAMPLES: Example[] = [
  { text: 'request', meaning: 'Every request, from start to end' },
  { text: 'wpdb::query', meaning: 'A PHP method' },
  { text: 'curl_exec', meaning: 'A PHP function, built in or not' },
  { text: 'hook:mod_rewrite:translate_name', meaning: "One module's httpd hook" },
];

const MORE_EXAMPLES: Example[] = [
  { text: 'wpdb::query($q) when $q contains "wp_options"', meaning: 'Only some calls' },
  { text: 'request($r) when $r->uri starts_with "/shop"', meaning: 'Only some requests' },
  {
    text: '#funlatency retmatch = ($ret == false), mfa = get_option',
    meaning: 'Only some results',
  },
  { text: '#funlatency recursion = all, mfa = render_block', meaning: 'Every level of recursion' },
  {
    text: '#argdist enum = 5, mfa = get_option($name) -> message($name)',
    meaning: "An argument's values over time",
  },
];

export function QueryHelp({ onPick }: { onPick: (query: string) => void }) {
  return (
    <Popover button={{ icon: 'help', title: 'Query help' }}>
      {(close) => (
        <div class="stack">
          <h2>Queries</h2>
          <Examples
            examples={[...FIRST_EXAMPLES, ...MORE_EXAMPLES]}
            onPick={(query) => {
              close();
              onPick(query);
            }}
          />
          <h2>Guards, after “when”</h2>
          <Properties
            items={[
              ['Tests', <code>{'== != < <= > >= contains starts_with ends_with matches'}</code>],
              ['Terms', <code>{'$a $a["key"] $a->field strlen($a) count($a) type($a)'}</code>],
              ['Logic', <code>and or not ( )</code>],
            ]}
          />
          <p class="muted small">
            <kbd>↓</kbd> suggests, <kbd>Tab</kbd> completes, <kbd>Enter</kbd> starts the monitor.
          </p>
        </div>
      )}
    </Popover>
  );
}
