/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/measure/graph_builder.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_SIZE 1100 /* a frame's name with every byte spelled out, and its level */

/*
 * Until the graph is finished, an edge's `wt` is in ticks and its `io` in nanoseconds. A call
 * subtracts the clocks' readings at its start and adds those at its end, so an open call stores
 * none. Each level of recursion has its own symbol, so no edge is open twice.
 */

static apr_status_t release(void *data)
{
    xp_graph_builder_t *builder = data;

    free(builder->recursion);
    return APR_SUCCESS;
}

static bool make_room(xp_graph_builder_t *builder, uint32_t symbol)
{
    size_t capacity = 2 * ((size_t)symbol + 1024);
    struct xp_recursion *grown;

    if (symbol < builder->recursion_capacity) {
        return true;
    }
    grown = realloc(builder->recursion, capacity * sizeof *grown);
    if (grown == NULL) {
        return false;
    }
    builder->recursion = grown;
    while (builder->recursion_capacity < capacity) {
        grown[builder->recursion_capacity++] =
            (struct xp_recursion){XP_NO_SYMBOL, XP_NO_SYMBOL, 0, 0};
    }
    return true;
}

uint32_t xp_graph_builder_function(xp_graph_builder_t *builder, const char *name, size_t length)
{
    uint32_t symbol;

    builder->failed = builder->failed || !xp_graph_intern(&symbol, builder->graph, name, length) ||
                      !make_room(builder, symbol);
    return builder->failed ? XP_NO_SYMBOL : symbol;
}

__attribute__((noinline)) static uint32_t add_level(xp_graph_builder_t *builder, uint32_t function,
                                                    uint32_t outer)
{
    uint32_t level = builder->recursion[outer].level + 1;
    char name[NAME_SIZE];
    uint32_t symbol;

    (void)snprintf(name, sizeof name, "%.*s@%u", NAME_SIZE - 16,
                   xp_graph_name(builder->graph, function), level);
    symbol = xp_graph_builder_function(builder, name, strlen(name));
    if (symbol != XP_NO_SYMBOL) {
        builder->recursion[outer].deeper = symbol;
        builder->recursion[symbol].level = level;
    }
    return symbol;
}

static void charge(xp_cost_t *cost, const xp_stopwatch_t *watch, xp_heap_t heap, int64_t sign)
{
    cost->of[XP_METRIC_WT] += sign * (int64_t)(watch->ticks - watch->first.ticks);
    cost->of[XP_METRIC_IO] += sign * (int64_t)watch->away_ns;
    cost->of[XP_METRIC_MU] += sign * heap.used;
    cost->of[XP_METRIC_PMU] += sign * heap.peak;
}

static xp_edge_t *find_edge(xp_graph_builder_t *builder, uint32_t caller, uint32_t callee)
{
    xp_graph_t *graph = builder->graph;
    uint32_t last = builder->recursion[callee].last_edge;
    bool is_same = last < graph->edge_count && graph->edges[last].caller == caller &&
                   graph->edges[last].callee == callee;

    return is_same ? &graph->edges[last] : xp_graph_edge(graph, caller, callee);
}

static xp_edge_t *open_edge(xp_graph_builder_t *builder, xp_open_call_t *call, uint32_t caller)
{
    xp_edge_t *edge;

    call->outer = builder->recursion[call->function].innermost;
    call->symbol =
        call->outer == XP_NO_SYMBOL ? call->function : builder->recursion[call->outer].deeper;
    if (call->symbol == XP_NO_SYMBOL) {
        call->symbol = add_level(builder, call->function, call->outer);
    }
    edge = builder->failed ? NULL : find_edge(builder, caller, call->symbol);
    if (edge == NULL || builder->graph->edge_count > XP_GRAPH_BUILDER_EDGES_MAX) {
        return NULL;
    }
    call->edge = (uint32_t)(edge - builder->graph->edges);
    builder->recursion[call->symbol].last_edge = call->edge;
    builder->recursion[call->function].innermost = call->symbol;
    return edge;
}

void xp_graph_builder_enter(xp_graph_builder_t *builder, const void *frame, uint32_t function,
                            bool is_new, xp_heap_t heap)
{
    uint32_t caller = builder->depth > 0 ? builder->calls[builder->depth - 1].symbol : XP_NO_SYMBOL;
    xp_open_call_t *call = &builder->calls[builder->depth];
    xp_edge_t *edge;

    if (builder->failed || builder->depth == XP_GRAPH_BUILDER_DEPTH_MAX) {
        builder->failed = true;
        return;
    }
    *call = (xp_open_call_t){.frame = frame, .function = function, .symbol = caller};
    if (function != XP_NO_SYMBOL) {
        edge = open_edge(builder, call, caller);
        if (edge == NULL) {
            builder->failed = true;
            return;
        }
        edge->cost.of[XP_METRIC_CT] += is_new;
        xp_stopwatch_read(&builder->watch);
        charge(&edge->cost, &builder->watch, heap, -1);
    }
    builder->depth++;
}

void xp_graph_builder_leave(xp_graph_builder_t *builder, uint32_t depth, xp_heap_t heap)
{
    xp_stopwatch_read(&builder->watch);
    while (builder->depth > depth) {
        const xp_open_call_t *call = &builder->calls[--builder->depth];

        if (call->function != XP_NO_SYMBOL) {
            charge(&builder->graph->edges[call->edge].cost, &builder->watch, heap, 1);
            builder->recursion[call->function].innermost = call->outer;
        }
    }
}

xp_graph_builder_t *xp_graph_builder_start(xp_heap_t heap, apr_pool_t *pool)
{
    xp_graph_builder_t *builder = apr_palloc(pool, sizeof *builder);

    memset(builder, 0, offsetof(xp_graph_builder_t, calls));
    builder->graph = xp_graph_make(pool);
    apr_pool_cleanup_register(pool, builder, release, apr_pool_cleanup_null);
    xp_stopwatch_start(&builder->watch);
    xp_graph_builder_enter(builder, NULL,
                           xp_graph_builder_function(builder, XP_GRAPH_ROOT, strlen(XP_GRAPH_ROOT)),
                           true, heap);
    return builder;
}

static int64_t microseconds(double ns)
{
    return ns > 0 ? (int64_t)(ns / 1000 + 0.5) : 0;
}

xp_graph_t *xp_graph_builder_finish(xp_graph_builder_t *builder, xp_heap_t heap)
{
    xp_graph_t *graph = builder->graph;
    double ns_per_tick;

    xp_graph_builder_leave(builder, 0, heap);
    if (builder->failed) {
        return NULL;
    }
    ns_per_tick = xp_stopwatch_ns_per_tick(&builder->watch);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        int64_t *cost = graph->edges[i].cost.of;
        double wall_ns = (double)cost[XP_METRIC_WT] * ns_per_tick;

        cost[XP_METRIC_WT] = microseconds(wall_ns);
        cost[XP_METRIC_CPU] = microseconds(wall_ns - (double)cost[XP_METRIC_IO]);
        cost[XP_METRIC_IO] = 0;
    }
    graph->metrics = XP_GRAPH_BUILDER_METRICS;
    return graph;
}
