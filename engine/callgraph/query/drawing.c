/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/drawing.h"

#include <string.h>

#include "engine/base/allowance.h"

#define NO_NODE UINT32_MAX

typedef struct {
    xp_drawing_t *drawing;
    const xp_graph_t *graph;
    uint32_t *node_of; /* By symbol. */
    bool *connected;   /* By node: whether the links so far lead there. */

    /* A breadth-first walk. */
    uint32_t *queue;
    uint32_t queued;
    uint32_t *seen; /* By symbol: the last walk that came to it. */
    uint32_t walk;
} artist_t;

static void enqueue(artist_t *artist, uint32_t symbol)
{
    if (artist->seen[symbol] != artist->walk) {
        artist->seen[symbol] = artist->walk;
        artist->queue[artist->queued++] = symbol;
    }
}

static void begin_walk(artist_t *artist, uint32_t symbol)
{
    artist->walk++;
    artist->queued = 0;
    enqueue(artist, symbol);
}

static void choose_nodes(artist_t *artist, uint32_t root, size_t limit, apr_pool_t *pool)
{
    xp_drawing_t *drawing = artist->drawing;
    const xp_adjacency_t *callees = &drawing->analysis->callees;

    drawing->nodes = apr_palloc(pool, artist->graph->symbol_count * sizeof *drawing->nodes);
    begin_walk(artist, root);
    for (uint32_t at = 0; at < artist->queued; at++) {
        uint32_t symbol = artist->queue[at];

        drawing->nodes[at] =
            (xp_ranked_t){drawing->analysis->exclusive[symbol].of[drawing->resource],
                          xp_graph_name(artist->graph, symbol), symbol};
        for (uint32_t i = callees->first[symbol]; i < callees->first[symbol + 1]; i++) {
            enqueue(artist, artist->graph->edges[callees->edges[i]].callee);
        }
    }
    drawing->reachable = artist->queued;
    drawing->node_count = drawing->reachable < limit ? drawing->reachable : limit;
    xp_rank(drawing->nodes + 1, drawing->reachable - 1);

    memset(artist->node_of, 0xFF, artist->graph->symbol_count * sizeof *artist->node_of);
    for (uint32_t node = 0; node < drawing->node_count; node++) {
        artist->node_of[drawing->nodes[node].symbol] = node;
    }
}

/** Link every node that real calls lead to from this one, and is not yet connected. */
static void connect_from(artist_t *artist, uint32_t node)
{
    const xp_adjacency_t *callees = &artist->drawing->analysis->callees;

    artist->connected[node] = true;
    begin_walk(artist, artist->drawing->nodes[node].symbol);
    for (uint32_t at = 0; at < artist->queued; at++) {
        uint32_t symbol = artist->queue[at];

        for (uint32_t i = callees->first[symbol]; i < callees->first[symbol + 1]; i++) {
            const xp_edge_t *edge = &artist->graph->edges[callees->edges[i]];
            uint32_t to = artist->node_of[edge->callee];

            if (to == NO_NODE) {
                continue;
            }
            APR_ARRAY_PUSH(artist->drawing->links, xp_link_t) =
                (xp_link_t){artist->node_of[symbol], to, edge};
            if (!artist->connected[to]) {
                artist->connected[to] = true;
                enqueue(artist, edge->callee);
            }
        }
    }
}

/** The connected node with the first name in a stretch of the queue, or NO_NODE. */
static uint32_t first_connected(const artist_t *artist, uint32_t begin, uint32_t end)
{
    const xp_ranked_t *nodes = artist->drawing->nodes;
    uint32_t best = NO_NODE;

    for (uint32_t at = begin; at < end; at++) {
        uint32_t node = artist->node_of[artist->queue[at]];

        if (node != NO_NODE && artist->connected[node] &&
            (best == NO_NODE || strcmp(nodes[node].name, nodes[best].name) < 0)) {
            best = node;
        }
    }
    return best;
}

/** The connected node fewest calls above this one. There is one: the root, at worst. */
static uint32_t nearest_ancestor(artist_t *artist, uint32_t node)
{
    const xp_adjacency_t *callers = &artist->drawing->analysis->callers;
    uint32_t found = NO_NODE;
    uint32_t at = 0;

    begin_walk(artist, artist->drawing->nodes[node].symbol);
    while (found == NO_NODE) {
        uint32_t level_end = artist->queued;

        for (; at < level_end; at++) {
            uint32_t symbol = artist->queue[at];

            for (uint32_t i = callers->first[symbol]; i < callers->first[symbol + 1]; i++) {
                enqueue(artist, artist->graph->edges[callers->edges[i]].caller);
            }
        }
        found = first_connected(artist, level_end, artist->queued);
    }
    return found;
}

apr_status_t xp_drawing_make(xp_drawing_t *drawing, const xp_analysis_t *analysis, uint32_t root,
                             xp_metric_t resource, size_t limit, uint64_t deadline,
                             apr_pool_t *pool)
{
    size_t size = analysis->graph->symbol_count * sizeof(uint32_t);
    artist_t artist = {
        .drawing = drawing,
        .graph = analysis->graph,
        .node_of = apr_palloc(pool, size),
        .connected = apr_pcalloc(pool, limit * sizeof(bool)),
        .queue = apr_palloc(pool, size),
        .seen = apr_pcalloc(pool, size),
    };

    *drawing = (xp_drawing_t){.analysis = analysis,
                              .resource = resource,
                              .links = apr_array_make(pool, (int)limit, sizeof(xp_link_t))};
    choose_nodes(&artist, root, limit, pool);
    connect_from(&artist, 0);
    for (uint32_t node = 1; node < drawing->node_count; node++) {
        if (!xp_allowance_may_compute(deadline)) {
            return APR_TIMEUP;
        }
        if (!artist.connected[node]) {
            xp_link_t link = {nearest_ancestor(&artist, node), node, NULL};

            APR_ARRAY_PUSH(drawing->links, xp_link_t) = link;
            connect_from(&artist, node);
        }
    }
    return APR_SUCCESS;
}
