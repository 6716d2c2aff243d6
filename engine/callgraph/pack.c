/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/pack.h"

#include <xxhash.h>

#include "engine/encoding/wire.h"

struct xp_packer_t {
    xp_buffer_t *shape;
    xp_buffer_t *values;
};

xp_packer_t *xp_packer_make(apr_pool_t *pool)
{
    xp_packer_t *packer = apr_palloc(pool, sizeof *packer);

    packer->shape = xp_buffer_create(pool);
    packer->values = xp_buffer_create(pool);
    return packer;
}

/* A column is written into room for its worst case, and the buffer is then cut back. */

static char *begin_column(xp_buffer_t *out, uint32_t count)
{
    return xp_buffer_extend(out, (size_t)count * XP_VARINT_MAX_SIZE);
}

static void end_column(xp_buffer_t *out, const char *at)
{
    out->length = (size_t)(at - out->data);
}

static void pack_ends(xp_buffer_t *out, const xp_graph_t *graph, bool callers)
{
    char *at = begin_column(out, graph->edge_count);
    int64_t previous = 0;

    if (!at) {
        return;
    }
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        uint32_t symbol = callers ? graph->edges[i].caller + 1 : graph->edges[i].callee;

        at = xp_varint_put(at, xp_zigzag_encode(symbol - previous));
        previous = symbol;
    }
    end_column(out, at);
}

static void pack_shape(xp_buffer_t *out, const xp_graph_t *graph)
{
    xp_buffer_varint(out, XP_PACK_VERSION);
    xp_buffer_varint(out, graph->symbol_count);
    xp_buffer_varint(out, graph->edge_count);
    for (uint32_t symbol = 0; symbol < graph->symbol_count; symbol++) {
        xp_buffer_append(out, xp_graph_name(graph, symbol),
                         xp_graph_name_length(graph, symbol) + 1);
    }
    pack_ends(out, graph, true);
    pack_ends(out, graph, false);
}

/** Wraps around, and so does its inverse. */
static int64_t stored_value(const xp_cost_t *cost, int metric)
{
    uint64_t value = (uint64_t)cost->of[metric];

    if (metric == XP_METRIC_IO) {
        value -= (uint64_t)cost->of[XP_METRIC_WT] - (uint64_t)cost->of[XP_METRIC_CPU];
    }
    return (int64_t)value;
}

static void pack_column(xp_buffer_t *out, const xp_graph_t *graph, int metric)
{
    int64_t first = graph->edge_count > 0 ? stored_value(&graph->edges[0].cost, metric) : 0;
    uint32_t alike = 0;

    while (alike < graph->edge_count && stored_value(&graph->edges[alike].cost, metric) == first) {
        alike++;
    }
    xp_buffer_varint(out, alike == graph->edge_count ? XP_COLUMN_CONSTANT : XP_COLUMN_VARYING);
    if (alike == graph->edge_count) {
        xp_wire_put_signed(out, first);
        return;
    }
    char *at = begin_column(out, graph->edge_count);
    if (at) {
        for (uint32_t i = 0; i < graph->edge_count; i++) {
            at = xp_varint_put(at, xp_zigzag_encode(stored_value(&graph->edges[i].cost, metric)));
        }
        end_column(out, at);
    }
}

static void pack_unrecorded(xp_buffer_t *out, const xp_graph_t *graph)
{
    size_t length_without = out->length;
    bool is_needed = false;

    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (graph->metrics & XP_METRIC_BIT(metric)) {
            xp_wire_put_signed(out, graph->unrecorded.of[metric]);
            is_needed |= graph->unrecorded.of[metric] != 0;
        }
    }
    out->length = is_needed ? out->length : length_without;
}

static void pack_values(xp_buffer_t *out, const xp_graph_t *graph)
{
    xp_buffer_varint(out, XP_PACK_VERSION);
    xp_buffer_varint(out, graph->edge_count);
    xp_buffer_varint(out, graph->metrics);
    xp_wire_put_signed(out, graph->peak_memory);
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (graph->metrics & XP_METRIC_BIT(metric)) {
            pack_column(out, graph, metric);
        }
    }
    pack_unrecorded(out, graph);
}

xp_shape_key_t xp_shape_key(xp_bytes_t shape)
{
    XXH128_canonical_t hash;
    xp_shape_key_t key;

    XXH128_canonicalFromHash(&hash, XXH3_128bits(shape.data, shape.length));
    memcpy(key.bytes, hash.digest, sizeof key.bytes);
    return key;
}

apr_status_t xp_pack(xp_packed_t *packed, xp_packer_t *packer, const xp_graph_t *graph)
{
    packer->shape->length = packer->values->length = 0;
    packer->shape->failed = packer->values->failed = false;
    pack_shape(packer->shape, graph);
    pack_values(packer->values, graph);
    if (packer->shape->failed || packer->values->failed) {
        return APR_ENOMEM;
    }
    packed->shape = (xp_bytes_t){packer->shape->data, packer->shape->length};
    packed->values = (xp_bytes_t){packer->values->data, packer->values->length};
    packed->key = xp_shape_key(packed->shape);
    return APR_SUCCESS;
}
