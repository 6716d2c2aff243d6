/* SPDX-License-Identifier: Apache-2.0 */
import './controls.css';
import type { ComponentChildren, ComponentProps } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Button } from './Button';

interface Props {
  button: ComponentProps<typeof Button>;
  /** The edge of the button that the panel lines up with. */
  align?: 'left' | 'right';
  children: (close: () => void) => ComponentChildren;
}

/** A button that opens a panel. Escape, or a click or focus elsewhere, closes it. */
export function Popover({ button, align = 'right', children }: Props) {
  const [open, setOpen] = useState(false);
  const root = useRef<HTMLDivElement>(null);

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

  function closeOnEscape(event: KeyboardEvent) {
    if (event.key !== 'Escape' || !open) return;
    setOpen(false);
    root.current?.querySelector('button')?.focus();
  }

  return (
    <div class="popover" ref={root} onKeyDown={closeOnEscape}>
      <Button {...button} expanded={open} onClick={() => setOpen(!open)} />
      {open && (
        <div class={`popover-panel ${align}`} role="dialog" aria-label={button.title}>
          {children(() => setOpen(false))}
        </div>
      )}
    </div>
  );
}
