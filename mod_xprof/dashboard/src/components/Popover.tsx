/* SPDX-License-Identifier: Apache-2.0 */
import './controls.css';
import type { ComponentChildren, ComponentProps } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button } from './Button';

interface Props {
  button: ComponentProps<typeof Button>;
  /** The edge of the button that the panel lines up with. */
  align?: 'left' | 'right';
  children: (close: () => void) => ComponentChildren;
}

const EDGE_PIXELS = 8;

/** Moves a panel sideways until it is inside the window. */
function keepInWindow(panel: HTMLElement): void {
  panel.style.translate = '';
  const { left, right } = panel.getBoundingClientRect();
  const room = document.documentElement.clientWidth - EDGE_PIXELS - right;
  panel.style.translate = `${Math.max(EDGE_PIXELS - left, Math.min(room, 0))}px`;
}

/** A button that opens a panel. Escape, or a click or focus elsewhere, closes it. */
export function Popover({ button, align = 'right', children }: Props) {
  const [open, setOpen] = useState(false);
  const root = useRef<HTMLDivElement>(null);
  const panel = useRef<HTMLDivElement>(null);

  useLayoutEffect(() => {
    if (panel.current) keepInWindow(panel.current);
  });

  useEffect(() => {
    if (!open) return;
    const listeners = new AbortController();
    const closeIfOutside = (event: Event) => {
      if (!root.current?.contains(event.target as Node)) setOpen(false);
    };
    document.addEventListener('pointerdown', closeIfOutside, { signal: listeners.signal });
    document.addEventListener('focusin', closeIfOutside, { signal: listeners.signal });
    return () => listeners.abort();
  }, [open]);

  function close() {
    setOpen(false);
    root.current?.querySelector('button')?.focus();
  }

  function closeOnEscape(event: KeyboardEvent) {
    if (event.key === 'Escape' && open) close();
  }

  return (
    <div class="popover" ref={root} onKeyDown={closeOnEscape}>
      <Button {...button} expanded={open} onClick={() => setOpen(!open)} />
      {open && (
        <div ref={panel} class={`popover-panel ${align}`} role="dialog" aria-label={button.title}>
          {children(close)}
        </div>
      )}
    </div>
  );
}
