/* SPDX-License-Identifier: Apache-2.0 */
import { useEffect, useRef, useState } from 'preact/hooks';
import { Popover } from '../components/Popover';
import { displayZone, formatTime } from '../lib/format';
import type { Params } from '../lib/params';
import { fixedBounds, linkWith, type Range } from './selection';

function FixedLink(props: { range: Range; fixed?: Params }) {
  // The link must not change under the user when the view refreshes itself.
  const [range] = useState(props.range);
  const [copied, setCopied] = useState(false);
  const box = useRef<HTMLInputElement>(null);
  const fragment = linkWith({ ...fixedBounds(range), tz: displayZone() }, props.fixed);
  const link = location.origin + location.pathname + fragment;

  useEffect(() => {
    box.current?.select();
    // A page served over plain HTTP has no clipboard. The selected text is there to copy.
    if (isSecureContext)
      navigator.clipboard.writeText(link).then(
        () => setCopied(true),
        () => setCopied(false),
      );
  }, [link]);

  const from = range.after === null ? 'up' : `from ${formatTime(range.after)}`;
  return (
    <div class="stack copy-link">
      <input ref={box} class="input mono" aria-label="Link" readOnly value={link} />
      <p class="muted small" role="status">
        <strong>{copied ? 'Copied.' : 'Copy this link.'}</strong> It will always show the traces{' '}
        {from} to {formatTime(range.before)}.
      </p>
    </div>
  );
}

/** Gives a link to this page whose window is fixed, even if the page's is "Last hour". */
export function CopyLink({ range, fixed }: { range: Range | undefined; fixed?: Params }) {
  return (
    <Popover button={{ icon: 'link', title: 'Copy link', disabled: !range }}>
      {() => range && <FixedLink range={range} fixed={fixed} />}
    </Popover>
  );
}
