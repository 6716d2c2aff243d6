/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_QUERY_DRAWING_H
#define XP_CALLGRAPH_QUERY_DRAWING_H

#include <apr_tables.h>

#include "engine/base/buffer.h"
#include "engine/callgraph/query/analysis.h"

#define XP_DRAWING_MAX_NODES 500

typedef struct {
    uint32_t from; /* Positions among the nodes. */
    uint32_t to;
    const xp_edge_t *edge; /* NULL if the call goes through symbols that are left out. */
} xp_link_t;

/** The part of a graph that is worth a picture. Every node can be reached from the first. */
typedef struct {
    const xp_analysis_t *analysis;
    xp_metric_t resource;
    xp_ranked_t *nodes; /* The root, then the others by exclusive cost. */
    size_t node_count;
    size_t reachable;          /* How many symbols there were to choose from. */
    apr_array_header_t *links; /* xp_link_t */
} xp_drawing_t;

/**
 * Keep the root and the symbols below it with the largest exclusive cost.
 * @param limit 1 to XP_DRAWING_MAX_NODES
 * @param deadline on xp_clock_now()
 * @return APR_TIMEUP
 */
apr_status_t xp_drawing_make(xp_drawing_t *drawing, const xp_analysis_t *analysis, uint32_t root,
                             xp_metric_t resource, size_t limit, uint64_t deadline,
                             apr_pool_t *pool);

/** Write the drawing in Graphviz's language. */
void xp_drawing_write_dot(xp_buffer_t *out, const xp_drawing_t *drawing);

#endif
