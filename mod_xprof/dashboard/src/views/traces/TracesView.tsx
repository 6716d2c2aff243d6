/* SPDX-License-Identifier: Apache-2.0 */
import './traces.css';
import { useRoute } from '../../lib/router';
import { TraceList } from './TraceList';
import { TracePage } from './TracePage';

export function TracesView() {
  const [id] = useRoute().path;
  return id ? <TracePage id={id} /> : <TraceList />;
}
