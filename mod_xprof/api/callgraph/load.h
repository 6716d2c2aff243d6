/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_CALLGRAPH_LOAD_H
#define XP_MOD_XPROF_API_CALLGRAPH_LOAD_H

#include "mod_xprof/api/callgraph/params.h"

#include "engine/callgraph/query/drawing.h"

/*
 * What the call-graph routes read from the store, each within a time limit. A function that
 * returns false has sent the error reply.
 */

/** The sum of a selection; 404 if it is empty. */
bool xp_load_graph(const xp_graph_t **graph, xp_api_request_t *request,
                   const xp_graph_selector_t *selector);

/** The same for what a parameter selects. */
bool xp_load_analysis(xp_analysis_t *analysis, xp_api_request_t *request, const char *parameter);

/** The symbol that a parameter names; 404 if the graph lacks it. */
bool xp_load_symbol(uint32_t *symbol, xp_api_request_t *request, const xp_analysis_t *analysis,
                    const char *parameter, const char *fallback);

/** By aggregate, rootSymbol, graphLimit and graphPriority. */
bool xp_load_drawing(xp_drawing_t *drawing, xp_api_request_t *request);

typedef struct {
    apr_array_header_t *aggregates; /* xp_graph_listing_t */
    apr_array_header_t *profiles;
} xp_listings_t;

/** @param id of the only one wanted, or NULL for the latest */
bool xp_load_listings(xp_listings_t *listings, xp_api_request_t *request, const char *id);

/** The latest uploads, as xp_graph_listing_t, that have the text in their id, name or labels. */
bool xp_load_uploads(apr_array_header_t **uploads, xp_api_request_t *request, const char *text);

/** @param labels each a set of one label */
bool xp_load_labels(apr_array_header_t **labels, xp_api_request_t *request);

/** {"id", "labels", "start", "end"}, which selects the same again. */
json_t *xp_json_address(const xp_profile_head_t *head, apr_pool_t *pool);

#endif
