/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_QUERY_PATHS_H
#define XP_CALLGRAPH_QUERY_PATHS_H

#include "engine/callgraph/query/analysis.h"

/*
 * The "top traces": the call stacks that cost most. Edges do not determine stacks, so a symbol's
 * own cost is divided among the paths to it, in proportion to the edges along them.
 */

#define XP_PATHS_MAX_LIMIT 1000

/** A path from the root that repeats no symbol. */
typedef struct xp_path_t xp_path_t;
struct xp_path_t {
    const xp_path_t *parent; /* NULL for the root alone. */
    uint32_t symbol;
    uint32_t length;
    double share; /* Of the symbol's cost that arose on this path. */
};

/**
 * The search is bounded in paths and steps, so it ends soon on any graph.
 * @param top costliest first, then by the bytes of the names joined with arrows
 * @param limit 1 to XP_PATHS_MAX_LIMIT
 * @return how many
 */
size_t xp_paths_find(const xp_path_t ***top, const xp_analysis_t *analysis, uint32_t root,
                     xp_metric_t resource, size_t limit, apr_pool_t *pool);

/** The path's share of its last symbol's exclusive cost. */
void xp_path_cost(xp_cost_t *cost, const xp_path_t *path, const xp_analysis_t *analysis);

/** Fill `names`, which has room for path->length of them, from the root on. */
void xp_path_names(const char **names, const xp_path_t *path, const xp_graph_t *graph);

/** FNV-1a of the names joined with arrows. */
uint64_t xp_path_hash(const char *const *names, size_t count);

#endif
