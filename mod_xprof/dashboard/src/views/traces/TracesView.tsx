/* SPDX-License-Identifier: Apache-2.0 */
import './traces.css';
import { useEffect } from 'preact/hooks';
import { href, useRoute } from '../../lib/router';
import { TraceList } from './TraceList';
import { TracePage } from './TracePage';

/** The latest search, which a trace's heading leads back to. */
let listLink = href('traces');

export function TracesView() {
  const { path, params } = useRoute();
  const [id] = path;
  useEffect(() => {
    if (!id) listLink = href('traces', params);
  }, [id, params]);
  return id ? <TracePage id={id} listLink={listLink} /> : <TraceList />;
}
