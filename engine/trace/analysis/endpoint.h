/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_ENDPOINT_H
#define XP_TRACE_ANALYSIS_ENDPOINT_H

#include "engine/trace/trace.h"

/**
 * The name under which a request is counted with its like, in the trace's pool: the application's
 * own, or the method and the route, or else the method and the URL with ids and slugs folded, as in
 * "GET /shop/{slug}?action=add".
 */
const char *xp_endpoint_name(const xp_trace_t *trace);

/** The method that the application routed by, such as a form's `_method`; or "OTHER". */
const char *xp_endpoint_method(const xp_trace_t *trace);

#endif
