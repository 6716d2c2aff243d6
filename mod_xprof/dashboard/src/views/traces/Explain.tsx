/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useRef, useState } from 'preact/hooks';
import { Button } from '../../components/Button';
import type { Query } from './model';

const PREFIXES: Record<string, string | undefined> = {
  mysql: 'EXPLAIN',
  pgsql: 'EXPLAIN',
  sqlite: 'EXPLAIN QUERY PLAN',
};

/** MySQL runs the text of a comment that starts with "!", so such a one is not skipped. */
const PLANNED =
  /^(\s|\(|\/\*(?!M?!)([^*]|\*(?!\/))*\*\/)*(select|with|insert|replace|update|delete)\b/i;

/** Whoever pasted several statements would run all but the first, so they get none. */
function explanation({ sql, driver, error }: Query): string | undefined {
  const statement = sql.trim().replace(/;$/, '');
  const prefix = PREFIXES[driver];
  if (!prefix || error || !PLANNED.test(statement) || statement.includes(';')) return undefined;
  return `${prefix} ${statement}${/--|#/.test(statement) ? '\n' : ''};`;
}

function Copied({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  const box = useRef<HTMLPreElement>(null);

  useEffect(() => {
    if (box.current) getSelection()?.selectAllChildren(box.current);
    // A page served over plain HTTP has no clipboard. The selected text is there to copy.
    if (isSecureContext)
      navigator.clipboard.writeText(text).then(
        () => setCopied(true),
        () => setCopied(false),
      );
  }, [text]);

  return (
    <>
      <pre ref={box}>{text}</pre>
      <p class="muted small" role="status">
        <strong>{copied ? 'Copied.' : 'Copy this.'}</strong> Run it in your database's client. Put
        in real values for any placeholders and masked ones.
      </p>
    </>
  );
}

/** A query's text, and a button that copies it as an EXPLAIN. */
export function Statement({ query }: { query: Query }) {
  const [isShown, setShown] = useState(false);
  const text = explanation(query);
  if (text && isShown) return <Copied text={text} />;
  return (
    <>
      <pre>{query.sql}</pre>
      {text && (
        <p>
          <Button small icon="copy" onClick={() => setShown(true)}>
            Copy as EXPLAIN
          </Button>
        </p>
      )}
    </>
  );
}
