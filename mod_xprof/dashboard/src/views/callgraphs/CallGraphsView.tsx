/* SPDX-License-Identifier: Apache-2.0 */
import './callgraphs.css';
import { useRoute } from '../../lib/router';
import { Explorer } from './Explorer';
import { Library } from './Library';

export function CallGraphsView() {
  const { path, params } = useRoute();
  return path.length > 0 || params.id ? <Explorer /> : <Library />;
}
