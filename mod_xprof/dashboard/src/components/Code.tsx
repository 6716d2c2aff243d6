/* SPDX-License-Identifier: Apache-2.0 */
import './code.css';
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { useSourceLink } from '../lib/sourceLink';
import { Button } from './Button';
import { FunctionActions } from './FunctionActions';

/** The code that caused something. Each part is empty, or 0, when it is not known. */
export interface Culprit {
  function: string;
  file: string;
  line: number;
  component: string;
}

export interface Stacked {
  /** Outermost first. */
  stack: string[];
  frames?: [file: string, line: number][];
}

/** "plugin/file.php:12", with the whole path in its tooltip. XProfSourceLink makes it a link. */
export function Location({
  file,
  line,
  parts = 1,
}: {
  file: string;
  line: number;
  parts?: number;
}) {
  const link = useSourceLink(file, line);
  if (!file) return null;
  const suffix = line > 0 ? `:${line}` : '';
  const text = (
    <code class={link ? undefined : 'muted'} title={file + suffix}>
      {file.split('/').slice(-parts).join('/') + suffix}
    </code>
  );
  // An editor's link opens no page, and would leave an empty tab.
  const target = link?.startsWith('http') ? '_blank' : undefined;
  return link ? (
    <a class="source-link" href={link} target={target} rel="noreferrer">
      {text}
    </a>
  ) : (
    text
  );
}

/** Two lines for a table's cell: its children, and below them the file, line and component. */
export function AtPlace(props: { place: Omit<Culprit, 'function'>; children: ComponentChildren }) {
  return (
    <>
      <span class="truncate">{props.children}</span>
      <span class="truncate culprit-line">
        <Location {...props.place} />
        <span class="muted small">{props.place.component}</span>
      </span>
    </>
  );
}

const FRAMES_AT_FIRST = 8;

/** Innermost first. Each frame leads to the other tools. */
export function StackTrace({ stack, frames, culprit }: Stacked & { culprit?: string }) {
  const rows = stack.map((name, depth) => ({ name, place: frames?.[depth] })).reverse();
  const blamed = rows.findIndex(({ name }) => name === culprit);
  const [limit, setLimit] = useState(Math.max(FRAMES_AT_FIRST, blamed + 2));
  if (rows.length === 0) return null;
  return (
    <ol class="stack-trace" aria-label="Stack">
      {rows.slice(0, limit).map(({ name, place }, index) => (
        <li key={index} class={index === blamed ? 'culprit' : undefined}>
          <code class="truncate" title={name}>
            {name}
          </code>
          <span class="truncate grow frame-place">
            {place && <Location file={place[0]} line={place[1]} parts={2} />}
          </span>
          <FunctionActions name={name} />
        </li>
      ))}
      {rows.length > limit && (
        <li>
          <Button variant="ghost" small onClick={() => setLimit(Infinity)}>
            Show all {rows.length} frames
          </Button>
        </li>
      )}
    </ol>
  );
}
