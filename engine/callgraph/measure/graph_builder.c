/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/measure/graph_builder.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_SIZE 1100 /* a frame's name with every byte spelled out, and its level */

/*
 * While the meter runs, an edge's `wt` is in ticks and its `io` in nanoseconds. A call subtracts
 * the readings at its start and adds those at its end, so an open call stores none. Recursion
 * levels see to it that no edge is open twice.
 */

static apr_status_t release(void *data)
{
    xp_meter_t *meter = data;

    free(meter->recursion);
    return APR_SUCCESS;
}

static bool make_room(xp_meter_t *meter, uint32_t symbol)
{
    size_t capacity = 2 * ((size_t)symbol + 1024);
    struct xp_recursion *grown;

    if (symbol < meter->recursion_capacity) {
        return true;
    }
    grown = realloc(meter->recursion, capacity * sizeof *grown);
    if (grown == NULL) {
        return false;
    }
    meter->recursion = grown;
    while (meter->recursion_capacity < capacity) {
        grown[meter->recursion_capacity++] = (struct xp_recursion){XP_NO_SYMBOL, XP_NO_SYMBOL, 0};
    }
    return true;
}

uint32_t xp_meter_function(xp_meter_t *meter, const char *name, size_t length)
{
    uint32_t symbol;

    meter->failed = meter->failed || !xp_graph_intern(&symbol, meter->graph, name, length) ||
                    !make_room(meter, symbol);
    return meter->failed ? XP_NO_SYMBOL : symbol;
}

__attribute__((noinline)) static uint32_t add_level(xp_meter_t *meter, uint32_t function,
                                                    uint32_t outer)
{
    uint32_t level = meter->recursion[outer].level + 1;
    char name[NAME_SIZE];
    uint32_t symbol;

    (void)snprintf(name, sizeof name, "%.*s@%u", NAME_SIZE - 16,
                   xp_graph_name(meter->graph, function), level);
    symbol = xp_meter_function(meter, name, strlen(name));
    if (symbol != XP_NO_SYMBOL) {
        meter->recursion[outer].deeper = symbol;
        meter->recursion[symbol].level = level;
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

static xp_edge_t *open_edge(xp_meter_t *meter, xp_open_call_t *call, uint32_t caller)
{
    xp_edge_t *edge;

    call->outer = meter->recursion[call->function].innermost;
    call->symbol =
        call->outer == XP_NO_SYMBOL ? call->function : meter->recursion[call->outer].deeper;
    if (call->symbol == XP_NO_SYMBOL) {
        call->symbol = add_level(meter, call->function, call->outer);
    }
    edge = meter->failed ? NULL : xp_graph_edge(meter->graph, caller, call->symbol);
    if (edge == NULL || meter->graph->edge_count > XP_METER_EDGES_MAX) {
        return NULL;
    }
    call->edge = (uint32_t)(edge - meter->graph->edges);
    meter->recursion[call->function].innermost = call->symbol;
    return edge;
}

void xp_meter_enter(xp_meter_t *meter, const void *frame, uint32_t function, bool is_new,
                    xp_heap_t heap)
{
    uint32_t caller = meter->depth > 0 ? meter->calls[meter->depth - 1].symbol : XP_NO_SYMBOL;
    xp_open_call_t *call = &meter->calls[meter->depth];
    xp_edge_t *edge;

    if (meter->failed || meter->depth == XP_METER_DEPTH_MAX) {
        meter->failed = true;
        return;
    }
    *call = (xp_open_call_t){.frame = frame, .function = function, .symbol = caller};
    if (function != XP_NO_SYMBOL) {
        edge = open_edge(meter, call, caller);
        if (edge == NULL) {
            meter->failed = true;
            return;
        }
        edge->cost.of[XP_METRIC_CT] += is_new;
        xp_stopwatch_read(&meter->watch);
        charge(&edge->cost, &meter->watch, heap, -1);
    }
    meter->depth++;
}

void xp_meter_leave(xp_meter_t *meter, uint32_t depth, xp_heap_t heap)
{
    xp_stopwatch_read(&meter->watch);
    while (meter->depth > depth) {
        const xp_open_call_t *call = &meter->calls[--meter->depth];

        if (call->function != XP_NO_SYMBOL) {
            charge(&meter->graph->edges[call->edge].cost, &meter->watch, heap, 1);
            meter->recursion[call->function].innermost = call->outer;
        }
    }
}

xp_meter_t *xp_meter_start(xp_heap_t heap, apr_pool_t *pool)
{
    xp_meter_t *meter = apr_palloc(pool, sizeof *meter);

    memset(meter, 0, offsetof(xp_meter_t, calls));
    meter->graph = xp_graph_make(pool);
    apr_pool_cleanup_register(pool, meter, release, apr_pool_cleanup_null);
    xp_stopwatch_start(&meter->watch);
    xp_meter_enter(meter, NULL, xp_meter_function(meter, XP_GRAPH_ROOT, strlen(XP_GRAPH_ROOT)),
                   true, heap);
    return meter;
}

static int64_t microseconds(double ns)
{
    return ns > 0 ? (int64_t)(ns / 1000 + 0.5) : 0;
}

xp_graph_t *xp_meter_finish(xp_meter_t *meter, xp_heap_t heap)
{
    xp_graph_t *graph = meter->graph;
    double ns_per_tick;

    xp_meter_leave(meter, 0, heap);
    if (meter->failed) {
        return NULL;
    }
    ns_per_tick = xp_stopwatch_ns_per_tick(&meter->watch);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        int64_t *cost = graph->edges[i].cost.of;
        double wall_ns = (double)cost[XP_METRIC_WT] * ns_per_tick;

        cost[XP_METRIC_WT] = microseconds(wall_ns);
        cost[XP_METRIC_CPU] = microseconds(wall_ns - (double)cost[XP_METRIC_IO]);
        cost[XP_METRIC_IO] = 0;
    }
    graph->metrics = XP_METER_METRICS;
    return graph;
}
