/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_TRACE_ROUTES_H
#define XP_MOD_XPROF_API_TRACE_ROUTES_H

#include "mod_xprof/api/request.h"

/* search.c */
int xp_api_trace_search(xp_call_t *call);
int xp_api_trace_scatter(xp_call_t *call);

/* completion.c */
int xp_api_trace_fields(xp_call_t *call);
int xp_api_trace_values(xp_call_t *call);

/* detail.c */
int xp_api_trace_get(xp_call_t *call);

/* flamegraph.c */
int xp_api_trace_profile(xp_call_t *call);
int xp_api_flamegraph(xp_call_t *call);

/* overview.c */
int xp_api_overview(xp_call_t *call);
int xp_api_endpoints(xp_call_t *call);

#endif
