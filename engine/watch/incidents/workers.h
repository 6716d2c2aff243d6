/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_INCIDENTS_WORKERS_H
#define XP_WATCH_INCIDENTS_WORKERS_H

#include "engine/shm/segment.h"
#include "engine/watch/explain/reason.h"

/**
 * What the workers of a saturated server are doing, without any request's own values.
 * @param reason set to the cause, the examples, and in `clause` the whole message
 * @param inflight the reply of /api/inflight
 * @return an incident's `workers`, which the pool frees
 */
json_t *xp_workers_describe(xp_reason_t *reason, const json_t *inflight,
                            const xp_segment_t *segment, apr_pool_t *pool);

#endif
