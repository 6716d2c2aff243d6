/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_CALLGRAPH_ROUTES_H
#define XP_MOD_XPROF_API_CALLGRAPH_ROUTES_H

#include "mod_xprof/api/request.h"

/* upload.c */
int xp_api_profile_collect(xp_api_request_t *request);
int xp_api_profile_upload(xp_api_request_t *request);
int xp_api_profile_import(xp_api_request_t *request);

/* edit.c */
int xp_api_upload_change(xp_api_request_t *request);
int xp_api_upload_delete(xp_api_request_t *request);

/* aggregator.c: the XHProf aggregator's queries. */
int xp_api_profile_list(xp_api_request_t *request);
int xp_api_profile_dot(xp_api_request_t *request);
int xp_api_profile_find_symbol(xp_api_request_t *request);
int xp_api_profile_symbol(xp_api_request_t *request);
int xp_api_top_traces(xp_api_request_t *request);

/* explore.c and compare.c: our own, which give numbers rather than text. */
int xp_api_callgraphs_list(xp_api_request_t *request);
int xp_api_callgraphs_uploads(xp_api_request_t *request);
int xp_api_callgraphs_labels(xp_api_request_t *request);
int xp_api_callgraphs_functions(xp_api_request_t *request);
int xp_api_callgraphs_graph(xp_api_request_t *request);
int xp_api_callgraphs_xhprof(xp_api_request_t *request);
int xp_api_callgraphs_compare(xp_api_request_t *request);

/** The "callgraphs" member of /api/health. */
json_t *xp_api_callgraphs_health(xp_api_request_t *request);

#endif
