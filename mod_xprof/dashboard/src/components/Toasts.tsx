/* SPDX-License-Identifier: Apache-2.0 */
import { asApiError } from '../lib/api';
import { createSignal, useSignal } from '../lib/signal';
import { Notice } from './States';

interface Toast {
  text: string;
  tone?: 'bad';
}

const SHOWN_MS = 6000;
const toasts = createSignal<Toast[]>([]);

/** Reports briefly on an action that has no place of its own on the page. */
export function toast(text: string, tone?: 'bad'): void {
  const added = { text, tone };
  toasts.set([...toasts.get(), added]);
  setTimeout(() => toasts.set(toasts.get().filter((other) => other !== added)), SHOWN_MS);
}

/** For a promise's catch(). */
export function toastError(error: unknown): void {
  toast(asApiError(error).message, 'bad');
}

export function Toasts() {
  return (
    <div class="toasts stack" aria-live="polite">
      {useSignal(toasts).map(({ text, tone }, index) => (
        <Notice key={index} tone={tone}>
          {text}
        </Notice>
      ))}
    </div>
  );
}
