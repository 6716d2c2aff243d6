/* SPDX-License-Identifier: Apache-2.0 */
import { Badge } from './Badge';
import { AtPlace, type Culprit } from './Code';
import { linked, type Column } from './Table';

/** One callback of a hook or event, or a template. */
export interface Hook extends Culprit {
  kind: 'hook' | 'template';
  name: string;
  time_ms: number;
  filter: string;
}

export const HOOKS_SUBTITLE = 'Each includes the hooks and templates inside it';

/** The columns that say what ran. `link` leads to its place in a flame graph. */
export function hookColumns<Row extends Hook>(link: (row: Row) => string): Column<Row>[] {
  return [
    { title: 'Kind', width: 96, minor: true, cell: ({ kind }) => <Badge>{kind}</Badge> },
    {
      title: 'Name',
      cell: (row) => linked(link(row), <code title={row.name}>{row.name}</code>),
      sortBy: ({ name }) => name,
    },
    {
      title: 'Runs',
      roomy: true,
      cell: (row) => (
        <AtPlace place={row}>
          <code title={row.function}>{row.function}</code>
        </AtPlace>
      ),
    },
  ];
}
