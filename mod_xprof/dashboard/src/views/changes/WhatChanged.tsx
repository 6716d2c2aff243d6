/* SPDX-License-Identifier: Apache-2.0 */
import { Card } from '../../components/Card';
import { href } from '../../lib/router';
import { apiParams, useSelection } from '../../search/selection';
import { History, useHistory } from './History';

/** The incidents and deploys of the selected site and window; nothing if there were none. */
export function WhatChanged() {
  const { data, error } = useHistory(apiParams({ ...useSelection(), filter: '', origin: '' }));
  if (error?.status === 400 || !data?.length) return null;
  return (
    <Card flush title="What changed" actions={<a href={href('changes')}>All changes</a>}>
      <History entries={data} pageSize={4} />
    </Card>
  );
}
