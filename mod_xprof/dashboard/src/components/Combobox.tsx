/* SPDX-License-Identifier: Apache-2.0 */
import './combobox.css';
import { useEffect, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Icon, type IconName } from './Icon';

export interface Suggestion {
  label: string;
  detail?: string;
  /** The whole input once this is chosen. */
  text: string;
  /** Where the caret then goes; by default the end. */
  caret?: number;
  /** Whether that text is ready to submit. */
  complete?: boolean;
}

export interface Suggestions {
  items: Suggestion[];
  /** What Tab gives while no item is highlighted; by default the first item. */
  common?: Suggestion;
  /** A remark below the items. */
  hint?: string;
}

interface Props {
  label: string;
  placeholder: string;
  icon: IconName;
  value: string;
  invalid?: boolean;
  onInput: (text: string) => void;
  onSubmit: (text: string) => void;
  suggest: (text: string, caret: number, signal: AbortSignal) => Promise<Suggestions>;
}

const NOTHING: Suggestions = { items: [] };
const TYPING_PAUSE_MS = 60;

function useSuggestions(suggest: Props['suggest']) {
  const [suggestions, setSuggestions] = useState(NOTHING);
  const [active, setActive] = useState(-1);
  const pending = useRef<AbortController | null>(null);
  const [stale, setStale] = useState(false);

  function close() {
    pending.current?.abort();
    setSuggestions(NOTHING);
    setActive(-1);
  }

  function open(text: string, caret: number) {
    pending.current?.abort();
    const { signal } = (pending.current = new AbortController());
    setActive(-1);
    setStale(true);
    const show = (found: Suggestions) => {
      if (signal.aborted) return;
      setSuggestions(found);
      setStale(false);
    };
    setTimeout(() => {
      // Completion is a convenience: when it fails, submitting still explains why.
      if (!signal.aborted) suggest(text, caret, signal).then(show, () => show(NOTHING));
    }, TYPING_PAUSE_MS);
  }

  return { ...suggestions, stale, active, setActive, open, close };
}

/** A text box with completion: arrows highlight, Tab completes, Enter submits. */
export function Combobox(props: Props) {
  const { label, placeholder, icon, value, invalid, onInput, onSubmit } = props;
  const { items, common, hint, stale, active, setActive, open, close } = useSuggestions(
    props.suggest,
  );
  const id = useId();
  const input = useRef<HTMLInputElement>(null);
  const nextCaret = useRef<number | null>(null);

  useLayoutEffect(() => {
    if (nextCaret.current !== null) {
      input.current?.setSelectionRange(nextCaret.current, nextCaret.current);
    }
    nextCaret.current = null;
  }, [value]);
  useEffect(() => {
    document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: 'nearest' });
  }, [id, active]);

  function submit(text: string) {
    close();
    onSubmit(text);
  }

  function choose({ text, caret = text.length, complete }: Suggestion, andSubmit: boolean) {
    nextCaret.current = caret;
    onInput(text);
    if (complete && andSubmit) submit(text);
    else if (complete) close();
    else open(text, caret);
  }

  const openAtCaret = (box: HTMLInputElement) => open(box.value, box.selectionStart ?? 0);

  /** @returns whether the key was used */
  function handleKey(event: KeyboardEvent, box: HTMLInputElement): boolean {
    const highlighted = items[active];
    const completion = highlighted ?? common ?? items[0];
    if (event.key === 'Enter') {
      if (highlighted) choose(highlighted, true);
      else submit(box.value);
    } else if (event.key === 'Escape') close();
    else if (items.length === 0) {
      if (event.key !== 'ArrowDown') return false;
      openAtCaret(box);
    } else if (event.key === 'ArrowDown') setActive((active + 1) % items.length);
    else if (event.key === 'ArrowUp') setActive((active <= 0 ? items.length : active) - 1);
    else if (event.key === 'Tab' && !event.shiftKey && completion && completion.text !== value) {
      // Suggestions for earlier text would undo what was typed since.
      if (!stale) choose(completion, false);
    } else return false;
    return true;
  }

  return (
    <div class="combobox">
      <Icon name={icon} />
      <input
        ref={input}
        class="input mono"
        type="text"
        role="combobox"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        placeholder={placeholder}
        value={value}
        aria-label={label}
        aria-invalid={invalid}
        aria-autocomplete="list"
        aria-expanded={items.length > 0}
        aria-controls={id}
        aria-activedescendant={active < 0 ? undefined : `${id}-${active}`}
        onBlur={close}
        onInput={({ currentTarget }) => {
          onInput(currentTarget.value);
          if (currentTarget.value) openAtCaret(currentTarget);
          else close();
        }}
        onKeyDown={(event) => {
          if (!event.isComposing && handleKey(event, event.currentTarget)) event.preventDefault();
        }}
      />
      <ul
        id={id}
        role="listbox"
        tabIndex={-1}
        aria-label="Suggestions"
        aria-busy={stale}
        hidden={items.length === 0 && !hint}
        onMouseDown={(event) => event.preventDefault()}
      >
        {items.map((item, index) => (
          <li
            key={index}
            id={`${id}-${index}`}
            role="option"
            aria-selected={index === active}
            onClick={() => choose(item, true)}
          >
            <span class="mono truncate">{item.label}</span>
            {item.detail && <span class="muted small truncate grow">{item.detail}</span>}
          </li>
        ))}
        {hint && (
          <li class="hint muted small" role="presentation">
            {hint}
          </li>
        )}
      </ul>
    </div>
  );
}
