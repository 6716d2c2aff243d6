/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect } from 'preact/hooks';
import { Popover } from '../components/Popover';
import { Properties } from '../components/Stat';
import { navigate } from '../lib/router';
import { viewLink } from '../search/selection';
import { allowedViews } from '../views';

function isTyping(event: KeyboardEvent): boolean {
  return event.target instanceof Element && event.target.matches('input, select, textarea');
}

/** "/" focuses the view's first search box; "g" and a view's key go to that view. */
export function useShortcuts(): void {
  useEffect(() => {
    let previous = '';
    function onKeyDown(event: KeyboardEvent) {
      if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
      const view = previous === 'g' && allowedViews().find(({ key }) => key === event.key);
      previous = view ? '' : event.key;
      if (view) {
        event.preventDefault();
        navigate(viewLink(view.id));
      } else if (event.key === '/') {
        event.preventDefault();
        document.querySelector<HTMLElement>('main :is([role=combobox], [type=search])')?.focus();
      }
    }
    document.addEventListener('keydown', onKeyDown);
    return () => document.removeEventListener('keydown', onKeyDown);
  }, []);
}

export function ShortcutsButton() {
  return (
    <Popover button={{ variant: 'ghost', icon: 'keyboard', title: 'Keyboard shortcuts' }}>
      {() => (
        <div class="shortcuts">
          <Properties
            items={[
              ['Search', <kbd>/</kbd>],
              ...allowedViews().map(({ title, key }): [string, preact.VNode] => [
                title,
                <>
                  <kbd>g</kbd> <kbd>{key}</kbd>
                </>,
              ]),
            ]}
          />
        </div>
      )}
    </Popover>
  );
}
