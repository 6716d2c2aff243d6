/* SPDX-License-Identifier: Apache-2.0 */
/* The script of the html and tree outputs. engine/profile/write_html.c writes the page around it. */
import '../styles/tokens.css';
import '../styles/base.css';
import { render } from 'preact';
import { Button } from '../components/Button';
import { Card } from '../components/Card';
import { formatClock, formatDay } from '../lib/format';
import { toggleTheme, useTheme } from '../lib/theme';
import { FlameGraph } from './FlameGraph';
import { Caveats, summarize } from './Summary';
import type { Profile } from './types';

const DEFAULT_ROW_HEIGHT = 16;

function ProfilePage({ profile, options }: { profile: Profile; options: DOMStringMap }) {
  const dark = useTheme() === 'dark';
  const when = profile.start > 0 && `${formatDay(profile.start)} ${formatClock(profile.start)} · `;
  return (
    <div class="flame-page stack">
      <header class="page-header">
        <h1 class="truncate">{profile.title}</h1>
        <p class="muted truncate grow">
          {when}
          {summarize(profile)}
        </p>
        <Button
          variant="ghost"
          icon={dark ? 'sun' : 'moon'}
          title={dark ? 'Light theme' : 'Dark theme'}
          onClick={toggleTheme}
        />
      </header>
      <Caveats profile={profile} />
      <Card>
        <FlameGraph
          profile={profile}
          view={{
            mode: options.mode === 'tree' ? 'tree' : undefined,
            reverse: options.reverse === '1',
          }}
          width={Number(options.width) || undefined}
          rowHeight={Number(options.height) || DEFAULT_ROW_HEIGHT}
          minWidth={Number(options.minwidth)}
          upward
        />
      </Card>
    </div>
  );
}

function focusSearch(event: KeyboardEvent) {
  const wanted = event.ctrlKey || event.metaKey ? 'f' : '/';
  if (event.key !== wanted || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.querySelector('input')?.select();
}

const page = document.getElementById('page');
const profile = JSON.parse(document.getElementById('profile')?.textContent ?? '') as Profile;
page?.replaceChildren();
if (page) render(<ProfilePage profile={profile} options={page.dataset} />, page);
document.addEventListener('keydown', focusSearch);
