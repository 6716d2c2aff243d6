/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_CALLGRAPH_ROUTES_H
#define XP_MOD_XPROF_API_CALLGRAPH_ROUTES_H

#include "mod_xprof/api/request.h"

/* upload.c */
int xp_api_profile_collect(xp_call_t *call);
int xp_api_profile_upload(xp_call_t *call);
int xp_api_profile_import(xp_call_t *call);

/* aggregator.c: the XHProf aggregator's queries. */
int xp_api_profile_list(xp_call_t *call);
int xp_api_profile_dot(xp_call_t *call);
int xp_api_profile_find_symbol(xp_call_t *call);
int xp_api_profile_symbol(xp_call_t *call);
int xp_api_top_traces(xp_call_t *call);

/* explore.c and compare.c: our own, which give numbers rather than text. */
int xp_api_callgraphs_list(xp_call_t *call);
int xp_api_callgraphs_labels(xp_call_t *call);
int xp_api_callgraphs_functions(xp_call_t *call);
int xp_api_callgraphs_graph(xp_call_t *call);
int xp_api_callgraphs_xhprof(xp_call_t *call);
int xp_api_callgraphs_compare(xp_call_t *call);

/** The "callgraphs" member of /api/health. */
json_t *xp_api_callgraphs_health(xp_call_t *call);

#endif
