/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_QUERY_ANALYSIS_H
#define XP_CALLGRAPH_QUERY_ANALYSIS_H

#include "engine/callgraph/graph.h"

/** Edges grouped by symbol: those of symbol s are edges[first[s]] up to edges[first[s + 1]]. */
typedef struct {
    uint32_t *first;
    uint32_t *edges;
} xp_adjacency_t;

/** Each symbol's cost, as xhprof_lib reckons it. The graph must not change while this is used. */
typedef struct {
    const xp_graph_t *graph;
    xp_cost_t *inclusive; /* The sum of the entries that end in the symbol. */
    xp_cost_t *exclusive; /* Less the edges that leave it; never clamped. Repeats ct and as. */
    xp_adjacency_t callees;
    xp_adjacency_t callers; /* Without the entries that have no caller. */
    xp_cost_t total;        /* The root's inclusive cost, but every call in the graph. */
} xp_analysis_t;

void xp_analysis_init(xp_analysis_t *analysis, const xp_graph_t *graph, apr_pool_t *pool);

/** About how much of the pool an analysis and one query of it take. */
size_t xp_analysis_bytes(const xp_graph_t *graph);

/** How many of the profiles recorded the metric: what its sums are divided by for a mean. */
int64_t xp_analysis_profiles(const xp_analysis_t *analysis, xp_metric_t metric);

/** The metric, or wall time if the graph lacks it. */
xp_metric_t xp_analysis_resource(const xp_analysis_t *analysis, xp_metric_t wanted);

typedef struct {
    int64_t weight;
    const char *name;
    uint32_t symbol;
} xp_ranked_t;

/** Heaviest first, then by name. */
void xp_rank(xp_ranked_t *items, size_t count);

/**
 * The symbols whose names hold `match`, ignoring ASCII case, with no weight and in no order.
 * @return how many
 */
size_t xp_analysis_search(xp_ranked_t **found, const xp_graph_t *graph, const char *match,
                          apr_pool_t *pool);

#endif
