/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_TRACE_ROUTES_H
#define XP_MOD_XPROF_API_TRACE_ROUTES_H

#include "mod_xprof/api/request.h"

/* search.c */
int xp_api_trace_search(xp_api_request_t *request);
int xp_api_trace_scatter(xp_api_request_t *request);

/* completion.c */
int xp_api_trace_fields(xp_api_request_t *request);
int xp_api_trace_values(xp_api_request_t *request);

/* detail.c */
int xp_api_trace_get(xp_api_request_t *request);
int xp_api_trace_links(xp_api_request_t *request);

/* erase.c */
int xp_api_trace_erase(xp_api_request_t *request);

/* flamegraph.c */
int xp_api_trace_profile(xp_api_request_t *request);
int xp_api_flamegraph(xp_api_request_t *request);
int xp_api_differences(xp_api_request_t *request);
int xp_api_hot_functions(xp_api_request_t *request);

/* jobs.c */
int xp_api_jobs(xp_api_request_t *request);

/* overview.c */
int xp_api_overview(xp_api_request_t *request);
int xp_api_endpoints(xp_api_request_t *request);

#endif
