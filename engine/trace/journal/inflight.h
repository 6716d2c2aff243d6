/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_INFLIGHT_H
#define XP_TRACE_JOURNAL_INFLIGHT_H

#include <jansson.h>

#include "engine/trace/journal/assembler.h"

/** The collector's command whose reply is the text of xp_inflight_to_json(). */
#define XP_INFLIGHT_COMMAND "inflight"

/** A copy, in a pool, of what is known of the requests that are being served. */
typedef struct xp_inflight_t xp_inflight_t;

/** Copy the slots. Any process may. */
xp_inflight_t *xp_inflight_read(xp_segment_t *segment, apr_pool_t *pool);

/** Add the chunks that those requests sent earlier. Drain first, so that none is in the ring. */
void xp_inflight_complete(xp_inflight_t *inflight, const xp_assembler_t *assembler);

/** The reply of /api/inflight, oldest request first. One that lacks chunks has no stack. */
json_t *xp_inflight_to_json(const xp_inflight_t *inflight);

#endif
