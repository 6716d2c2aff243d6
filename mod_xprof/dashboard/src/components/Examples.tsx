/* SPDX-License-Identifier: Apache-2.0 */
import './combobox.css';

export interface Example {
  text: string;
  meaning: string;
}

/** Queries or filters to learn from. A click puts one in the search box. */
export function Examples(props: { examples: Example[]; onPick: (text: string) => void }) {
  return (
    <div class="examples">
      {props.examples.map(({ text, meaning }) => (
        <button key={text} type="button" onClick={() => props.onPick(text)}>
          <code>{text}</code>
          <span class="muted small">{meaning}</span>
        </button>
      ))}
    </div>
  );
}
