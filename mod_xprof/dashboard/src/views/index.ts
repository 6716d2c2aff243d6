/* SPDX-License-Identifier: Apache-2.0 */
import type { ComponentType } from 'preact';

export interface View {
  /** The first segment of its URLs. */
  id: string;
  title: string;
  /** Pressed after "g" to go there. */
  key: string;
  /** Whether it takes the filter, site and time window that views of traces share. */
  scoped?: boolean;
  component: ComponentType;
}

/** In the order of the top bar. The first is the landing page. */
export const views: View[] = [];
