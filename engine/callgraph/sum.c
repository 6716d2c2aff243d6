/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/sum.h"

#include <apr_hash.h>

#include "engine/encoding/wire.h"

#define MAX_KNOWN_EDGES 4000000
#define NO_ENTRY UINT32_MAX

/** Where the edges of one shape are in the sum. */
typedef struct {
    xp_shape_key_t key;
    uint32_t count;
    uint32_t entry; /* The position of the root's entry, or NO_ENTRY. */
    uint32_t positions[];
} layout_t;

struct xp_sum_t {
    xp_graph_t *graph;
    uint64_t edges_added;
    apr_hash_t *layouts;
    size_t known_edges;
    apr_pool_t *layout_pool;
    apr_pool_t *scratch;
};

static void forget_layouts(xp_sum_t *sum)
{
    apr_pool_clear(sum->layout_pool);
    sum->layouts = apr_hash_make(sum->layout_pool);
    sum->known_edges = 0;
}

xp_sum_t *xp_sum_make(apr_pool_t *pool)
{
    xp_sum_t *sum = apr_pcalloc(pool, sizeof *sum);

    sum->graph = xp_graph_make(pool);
    apr_pool_create(&sum->layout_pool, pool);
    apr_pool_create(&sum->scratch, pool);
    forget_layouts(sum);
    return sum;
}

xp_graph_t *xp_sum_graph(const xp_sum_t *sum)
{
    return sum->graph;
}

void xp_sum_clear(xp_sum_t *sum)
{
    xp_graph_clear(sum->graph);
    sum->edges_added = 0;
    forget_layouts(sum);
}

uint64_t xp_sum_edges_added(const xp_sum_t *sum)
{
    return sum->edges_added;
}

bool xp_sum_knows(const xp_sum_t *sum, const xp_shape_key_t *key)
{
    return apr_hash_get(sum->layouts, key, sizeof *key) != NULL;
}

/** @param symbols the sum's symbol for each of the shape's, after one for "no caller" */
static apr_status_t place_edges(layout_t *layout, xp_graph_t *graph, xp_wire_t *in,
                                const uint32_t *symbols, uint64_t symbol_count)
{
    uint64_t caller = 0;
    uint64_t callee = 0;
    uint32_t root = xp_graph_find(graph, XP_GRAPH_ROOT);

    layout->entry = NO_ENTRY;
    for (uint32_t i = 0; i < layout->count; i++) {
        caller += (uint64_t)xp_wire_signed(in);
        if (caller > symbol_count) {
            return XP_GRAPH_DAMAGED;
        }
        layout->positions[i] = symbols[caller];
    }
    for (uint32_t i = 0; i < layout->count; i++) {
        callee += (uint64_t)xp_wire_signed(in);
        if (callee >= symbol_count || in->damaged) {
            return XP_GRAPH_DAMAGED;
        }
        const xp_edge_t *edge = xp_graph_edge(graph, layout->positions[i], symbols[callee + 1]);
        if (!edge) {
            return XP_GRAPH_TOO_LARGE;
        }
        layout->positions[i] = (uint32_t)(edge - graph->edges);
        if (edge->caller == XP_NO_SYMBOL && edge->callee == root) {
            layout->entry = layout->positions[i];
        }
    }
    return in->damaged || in->at < in->end ? XP_GRAPH_DAMAGED : APR_SUCCESS;
}

static apr_status_t learn_shape(const layout_t **learnt, xp_sum_t *sum, const xp_packed_t *packed)
{
    xp_wire_t in = xp_wire_open(packed->shape.data, packed->shape.length);
    uint64_t version = xp_wire_number(&in, UINT64_MAX);
    uint64_t symbol_count = xp_wire_count(&in);
    uint64_t edge_count = xp_wire_count(&in);

    if (version != XP_PACK_VERSION || symbol_count > XP_GRAPH_MAX_SYMBOLS ||
        edge_count > XP_GRAPH_MAX_EDGES) {
        return XP_GRAPH_DAMAGED;
    }
    uint32_t *symbols = apr_palloc(sum->scratch, (symbol_count + 1) * sizeof *symbols);
    symbols[0] = XP_NO_SYMBOL;
    xp_graph_expect(sum->graph, (uint32_t)edge_count);
    for (uint64_t i = 1; i <= symbol_count; i++) {
        const char *name = xp_wire_text(&in);

        if (!xp_graph_intern(&symbols[i], sum->graph, name, strlen(name))) {
            return XP_GRAPH_TOO_LARGE;
        }
    }

    if (sum->known_edges > MAX_KNOWN_EDGES) {
        forget_layouts(sum);
    }
    layout_t *layout = apr_palloc(sum->layout_pool, sizeof *layout + edge_count * sizeof(uint32_t));
    layout->key = packed->key;
    layout->count = (uint32_t)edge_count;
    apr_status_t rv = place_edges(layout, sum->graph, &in, symbols, symbol_count);
    if (rv == APR_SUCCESS) {
        apr_hash_set(sum->layouts, &layout->key, sizeof layout->key, layout);
        sum->known_edges += edge_count;
        *learnt = layout;
    }
    return rv;
}

/** @param idle each edge's wt - cpu, as far as those columns have been read */
static void add_column(xp_graph_t *graph, const layout_t *layout, xp_wire_t *shared, int metric,
                       uint64_t *idle)
{
    uint64_t encoding = xp_wire_number(shared, XP_COLUMN_VARYING);
    int64_t constant = encoding == XP_COLUMN_CONSTANT ? xp_wire_signed(shared) : 0;
    xp_wire_t in = *shared;
    xp_edge_t *edges = graph->edges;

    for (uint32_t i = 0; i < layout->count; i++) {
        int64_t value = encoding == XP_COLUMN_CONSTANT ? constant : xp_wire_signed(&in);
        int64_t *total = &edges[layout->positions[i]].cost.of[metric];

        if (metric == XP_METRIC_WT) {
            idle[i] += (uint64_t)value;
        } else if (metric == XP_METRIC_CPU) {
            idle[i] -= (uint64_t)value;
        } else if (metric == XP_METRIC_IO) {
            value = (int64_t)((uint64_t)value + idle[i]);
        }
        *total = xp_saturating_add(*total, value);
    }
    *shared = in;
}

static int64_t count_profiles(const xp_graph_t *graph, const layout_t *layout)
{
    return layout->entry == NO_ENTRY ? 0 : graph->edges[layout->entry].cost.of[XP_METRIC_AS];
}

/** @param profiles how many the packed graph stands for */
static void add_unrecorded(xp_graph_t *graph, xp_wire_t *in, uint64_t metrics, int64_t profiles)
{
    bool has_counts = in->at < in->end;

    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        int64_t lacking = profiles;

        if (metrics & XP_METRIC_BIT(metric)) {
            lacking = has_counts ? xp_wire_signed(in) : 0;
        }
        graph->unrecorded.of[metric] = xp_saturating_add(graph->unrecorded.of[metric], lacking);
    }
}

static apr_status_t add_values(xp_sum_t *sum, const layout_t *layout, xp_bytes_t values)
{
    xp_graph_t *graph = sum->graph;
    xp_wire_t in = xp_wire_open(values.data, values.length);
    uint64_t version = xp_wire_number(&in, UINT64_MAX);
    uint64_t edge_count = xp_wire_number(&in, UINT64_MAX);
    uint64_t metrics = xp_wire_number(&in, UINT64_MAX);
    int64_t peak = xp_wire_signed(&in);

    if (version != XP_PACK_VERSION || edge_count != layout->count ||
        metrics >> XP_METRIC_COUNT != 0) {
        return XP_GRAPH_DAMAGED;
    }
    int64_t earlier_profiles = count_profiles(graph, layout);
    uint64_t *idle = apr_pcalloc(sum->scratch, edge_count * sizeof *idle);
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metrics & XP_METRIC_BIT(metric)) {
            add_column(graph, layout, &in, metric, idle);
        }
    }
    add_unrecorded(graph, &in, metrics,
                   xp_saturating_subtract(count_profiles(graph, layout), earlier_profiles));
    if ((metrics & XP_METRIC_BIT(XP_METRIC_PMU)) &&
        (!(graph->metrics & XP_METRIC_BIT(XP_METRIC_PMU)) || peak > graph->peak_memory)) {
        graph->peak_memory = peak;
    }
    graph->metrics |= (unsigned)metrics;
    sum->edges_added += edge_count;
    return in.damaged || in.at < in.end ? XP_GRAPH_DAMAGED : APR_SUCCESS;
}

apr_status_t xp_sum_add(xp_sum_t *sum, const xp_packed_t *packed)
{
    const layout_t *layout = apr_hash_get(sum->layouts, &packed->key, sizeof packed->key);
    apr_status_t rv = layout ? APR_SUCCESS : learn_shape(&layout, sum, packed);

    if (rv == APR_SUCCESS) {
        rv = add_values(sum, layout, packed->values);
    }
    apr_pool_clear(sum->scratch);
    return rv;
}
