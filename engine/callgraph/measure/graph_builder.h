/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_MEASURE_GRAPH_BUILDER_H
#define XP_CALLGRAPH_MEASURE_GRAPH_BUILDER_H

#include "engine/callgraph/graph.h"
#include "engine/callgraph/measure/stopwatch.h"

/*
 * Builds the call graph of one running request from its calls and returns. It belongs to one
 * thread. At a limit, or when memory is short, it sets `failed` and then ignores everything.
 */

#define XP_GRAPH_BUILDER_DEPTH_MAX 8192
#define XP_GRAPH_BUILDER_EDGES_MAX 100000

#define XP_GRAPH_BUILDER_METRICS                                                                   \
    (XP_METRIC_BIT(XP_METRIC_CT) | XP_METRIC_BIT(XP_METRIC_WT) | XP_METRIC_BIT(XP_METRIC_CPU) |    \
     XP_METRIC_BIT(XP_METRIC_MU) | XP_METRIC_BIT(XP_METRIC_PMU))

/** The site's memory use and its peak, in bytes. */
typedef struct {
    int64_t used;
    int64_t peak;
} xp_heap_t;

typedef struct {
    const void *frame; /* The call's PHP frame, which is only compared. */
    uint32_t function; /* XP_NO_SYMBOL if the call is not shown. */
    uint32_t symbol;   /* What its callees are charged to: `f`, or `f@1` within another `f`. */
    uint32_t outer;    /* The symbol of the same function's next call further out. */
    uint32_t edge;
} xp_open_call_t;

typedef struct {
    xp_graph_t *graph;
    xp_stopwatch_t watch;
    bool failed;
    struct xp_recursion {
        uint32_t innermost; /* For a function: the symbol of its innermost open call. */
        uint32_t deeper;    /* For `f@1`: `f@2`, once there is one. */
        uint32_t level;
        uint32_t last_edge; /* of its latest call. The next call often has the same caller. */
    } * recursion;
    size_t recursion_capacity;
    uint32_t depth;
    xp_open_call_t calls[XP_GRAPH_BUILDER_DEPTH_MAX]; /* The first is main(). */
} xp_graph_builder_t;

/** Start a graph with main() open. The builder is freed with the pool. */
xp_graph_builder_t *xp_graph_builder_start(xp_heap_t heap, apr_pool_t *pool);

/** The number that stands for a function's name. */
uint32_t xp_graph_builder_function(xp_graph_builder_t *builder, const char *name, size_t length);

/**
 * @param function XP_NO_SYMBOL charges the call, and its callees, to its caller
 * @param is_new   false when a call that was suspended goes on
 */
void xp_graph_builder_enter(xp_graph_builder_t *builder, const void *frame, uint32_t function,
                            bool is_new, xp_heap_t heap);

/** Ends the innermost calls until `depth` are left. */
void xp_graph_builder_leave(xp_graph_builder_t *builder, uint32_t depth, xp_heap_t heap);

/** Ends every call. @return the graph with calls, wall time, CPU and memory, or NULL if it failed
 */
xp_graph_t *xp_graph_builder_finish(xp_graph_builder_t *builder, xp_heap_t heap);

#endif
