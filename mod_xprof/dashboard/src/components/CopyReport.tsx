/* SPDX-License-Identifier: Apache-2.0 */
import { apiUrl, request } from '../lib/api';
import type { Params } from '../lib/params';
import { Button } from './Button';
import { toast, toastError } from './Toasts';

interface Props {
  /** The route of the thing to report, such as "api/traces/ID". */
  of: string;
  params?: Params;
  /** Shows only the icon, for a table's row. */
  small?: boolean;
}

/** Copies a page of Markdown that can go into a ticket. */
export function CopyReport({ of, params, small }: Props) {
  const path = `${of}/report`;
  const look = { small, variant: small ? ('ghost' as const) : undefined };

  function copy() {
    request(path, params)
      .then(({ text }) => navigator.clipboard.writeText(text))
      .then(() => toast('Copied the report. It holds no request values or addresses.'), toastError);
  }

  // A page served over plain HTTP has no clipboard.
  return isSecureContext ? (
    <Button {...look} icon="copy" title="Copy report" onClick={copy}>
      {!small && 'Copy report'}
    </Button>
  ) : (
    <Button
      {...look}
      icon="download"
      title="Report"
      href={apiUrl(path, params)}
      download="report.md"
    >
      {!small && 'Report'}
    </Button>
  );
}
