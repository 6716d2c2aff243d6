/* SPDX-License-Identifier: Apache-2.0 */
import './combobox.css';
import { Notice } from './States';

interface Props {
  message: string;
  /** What was submitted, and the character of it where it went wrong, from 1. */
  text: string;
  column?: number;
}

const CONTEXT = 60;

/** The server's refusal of a query, a filter or a time, with the place marked. */
export function InputProblem({ message, text, column }: Props) {
  const characters = Array.from(text);
  const at = (column ?? 0) - 1;
  return (
    <Notice tone="bad">
      {message}
      {at >= 0 && (
        <pre class="input-problem">
          {at > CONTEXT && '…'}
          {characters.slice(Math.max(at - CONTEXT, 0), at).join('')}
          <mark>{characters[at] ?? ' '}</mark>
          {characters.slice(at + 1, at + CONTEXT).join('')}
          {characters.length > at + CONTEXT && '…'}
        </pre>
      )}
    </Notice>
  );
}
