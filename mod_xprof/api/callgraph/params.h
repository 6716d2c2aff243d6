/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_CALLGRAPH_PARAMS_H
#define XP_MOD_XPROF_API_CALLGRAPH_PARAMS_H

#include "mod_xprof/api/request.h"

#include "engine/store/callgraphs.h"

/* Parameters of the call-graph routes. A function that returns false has sent the error reply. */

/** The aggregator's {"status", "error"}, for xp_api_request_t's shape_error. */
json_t *xp_aggregator_error(int status, const char *message);

/** name={"id": …, "labels": {…}, "start": …, "end": …}, or name[labels][key]=… and the like. */
bool xp_param_selector(xp_graph_selector_t *selector, xp_api_request_t *request, const char *name);

/** labels={…}, or labels[key]=…. */
bool xp_param_labels(const char **labels, xp_api_request_t *request);

/** A count, cut to `most`. If it is absent, empty or 0, *count stays as it is. */
bool xp_param_count(int64_t *count, xp_api_request_t *request, const char *name, int64_t most);

/** The same for a text from elsewhere. */
bool xp_parse_count(int64_t *count, xp_api_request_t *request, const char *name, const char *text,
                    int64_t most);

/** wt, the default, cpu or io. */
bool xp_param_resource(xp_metric_t *resource, xp_api_request_t *request, const char *name);

/** Any metric; wt by default. */
bool xp_param_metric(xp_metric_t *metric, xp_api_request_t *request, const char *name);

/** One of two words; the first by default. */
bool xp_param_choice(bool *is_second, xp_api_request_t *request, const char *name,
                     const char *first, const char *second);

/** A text as a clean name; "" if it is absent. */
const char *xp_param_name(const xp_api_request_t *request, const char *name);

#endif
