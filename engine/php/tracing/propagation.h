/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_PROPAGATION_H
#define XP_PHP_TRACING_PROPAGATION_H

#include "engine/php/tracing/activity.h"
#include "engine/protocol/traceparent.h"

/* Decides which remote calls carry a traceparent header (XProfPropagate), and makes it. */

/** The header lines for one call, without line breaks. */
typedef struct {
    uint64_t span_id;
    char parent[sizeof "traceparent: 00---01" + 32 + 16];
    char state[sizeof "tracestate: " + XP_MAX_TRACESTATE]; /* "" if the request brought none */
} xp_propagation_t;

static inline bool xp_propagation_is_on(void)
{
    return xp_probe_settings()->propagate_count > 0;
}

/** Is this header line the application's own traceparent or tracestate? We then add neither. */
bool xp_propagation_is_own(const char *line, size_t length);

/** @return false if the URL's host is not listed */
bool xp_propagation_make(xp_propagation_t *headers, const char *url);

/** Note that the begun call carried this span id. 0 is for one that carried none. */
void xp_propagation_record(const xp_pending_call_t *call, uint64_t span_id);

#endif
