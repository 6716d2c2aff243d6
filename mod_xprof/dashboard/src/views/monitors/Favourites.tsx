/* SPDX-License-Identifier: Apache-2.0 */
import { Button } from '../../components/Button';
import { Popover } from '../../components/Popover';
import { toastError } from '../../components/Toasts';
import { post } from '../../lib/api';
import { useApi } from '../../lib/useApi';

export interface Favourites {
  queries: string[];
  toggle: (query: string) => void;
}

export function useFavourites(): Favourites {
  const { data: queries = [], reload } = useApi<string[]>('api/fav_get_all');
  const toggle = (query: string) => {
    const route = queries.includes(query) ? 'api/fav_remove' : 'api/fav_add';
    post(route, { query }).then(reload, toastError);
  };
  return { queries, toggle };
}

export function FavouriteToggle({ favourites, query }: { favourites: Favourites; query: string }) {
  return (
    <span class="favourite">
      <Button
        variant="ghost"
        small
        icon="star"
        title="Favourite"
        pressed={favourites.queries.includes(query)}
        onClick={() => favourites.toggle(query)}
      />
    </span>
  );
}

export function FavouritesMenu(props: { favourites: Favourites; onPick: (query: string) => void }) {
  const { queries, toggle } = props.favourites;
  return (
    <Popover button={{ icon: 'star', title: 'Favourites' }}>
      {(close) => (
        <div class="favourites">
          {queries.length === 0 && <p class="muted">Star a monitor to keep its query here.</p>}
          {queries.map((query) => (
            <div key={query} class="row">
              <button
                type="button"
                class="chip mono"
                onClick={() => {
                  close();
                  props.onPick(query);
                }}
              >
                {query}
              </button>
              <span class="grow" />
              <Button
                variant="ghost"
                small
                icon="close"
                title={`Remove ${query} from favourites`}
                onClick={() => toggle(query)}
              />
            </div>
          ))}
        </div>
      )}
    </Popover>
  );
}
