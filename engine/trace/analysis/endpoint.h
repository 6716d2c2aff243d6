/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_ENDPOINT_H
#define XP_TRACE_ANALYSIS_ENDPOINT_H

#include "engine/trace/trace.h"

#define XP_ENDPOINT_SIZE 200

/**
 * The name under which a request is counted with its like, in the trace's pool: the application's
 * own, or the method and the route, or else the method and the URL with ids and slugs folded, as in
 * "GET /shop/{slug}?action=add".
 *
 * One request does not show which words are slugs, so this guesses by their spelling. The collector
 * knows better (endpoint_table.h), and stores its own answer in the trace wherever the two differ.
 */
const char *xp_endpoint_name(const xp_trace_t *trace);

/**
 * The same without guessing: every segment that could be a word of a route stays as it is.
 * @param start where those segments begin in the name; 0 if it was not made from the URL
 */
const char *xp_endpoint_unfolded(size_t *start, const xp_trace_t *trace);

/** The method that the application routed by, such as a form's `_method`; or "OTHER". */
const char *xp_endpoint_method(const xp_trace_t *trace);

#endif
