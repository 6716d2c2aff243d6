/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/batch.h"

#include <apr_hash.h>
#include <apr_strings.h>

#include "engine/callgraph/labels.h"
#include "engine/callgraph/name.h"
#include "engine/encoding/wire.h"

/* Workers from before a graceful restart may send to a collector of a later release. */
#define BATCH_VERSION 1

struct xp_batch_t {
    xp_buffer_t *bytes;
    int count;
    xp_packer_t *packer;
    apr_hash_t *shapes; /* The shapes already in the batch, since each is sent only once. */
    apr_pool_t *pool;
    const char *first_id;
};

void xp_graph_summarize(xp_graph_summary_t *summary, const xp_graph_t *graph)
{
    xp_cost_t total;

    xp_graph_total(&total, graph);
    *summary = (xp_graph_summary_t){
        .edges = graph->edge_count,
        .metrics = graph->metrics,
        .profiles = total.of[XP_METRIC_AS],
        .wt = total.of[XP_METRIC_WT],
        .cpu = total.of[XP_METRIC_CPU],
        .io = total.of[XP_METRIC_IO],
        .peak_memory = graph->peak_memory,
    };
}

void xp_graph_summary_add(xp_graph_summary_t *sum, const xp_graph_summary_t *summary)
{
    const int64_t peak = XP_METRIC_BIT(XP_METRIC_PMU);

    if ((summary->metrics & peak) &&
        (!(sum->metrics & peak) || summary->peak_memory > sum->peak_memory)) {
        sum->peak_memory = summary->peak_memory;
    }
    sum->metrics |= summary->metrics;
    sum->edges = xp_saturating_add(sum->edges, summary->edges);
    sum->profiles = xp_saturating_add(sum->profiles, summary->profiles);
    sum->wt = xp_saturating_add(sum->wt, summary->wt);
    sum->cpu = xp_saturating_add(sum->cpu, summary->cpu);
    sum->io = xp_saturating_add(sum->io, summary->io);
}

xp_batch_t *xp_batch_make(apr_pool_t *pool)
{
    xp_batch_t *batch = apr_palloc(pool, sizeof *batch);

    *batch = (xp_batch_t){xp_buffer_create(pool), 0,    xp_packer_make(pool),
                          apr_hash_make(pool),    pool, NULL};
    xp_buffer_varint(batch->bytes, BATCH_VERSION);
    return batch;
}

static void put_head(xp_buffer_t *out, const xp_profile_head_t *head)
{
    xp_wire_put_text(out, head->id);
    xp_wire_put_text(out, head->labels);
    xp_wire_put_text(out, head->file);
    xp_wire_put_signed(out, head->time);
    xp_buffer_varint(out, head->source);
}

static void put_summary(xp_buffer_t *out, const xp_graph_t *graph)
{
    xp_graph_summary_t summary;

    xp_graph_summarize(&summary, graph);
    xp_wire_put_signed(out, summary.edges);
    xp_wire_put_signed(out, summary.metrics);
    xp_wire_put_signed(out, summary.profiles);
    xp_wire_put_signed(out, summary.wt);
    xp_wire_put_signed(out, summary.cpu);
    xp_wire_put_signed(out, summary.io);
    xp_wire_put_signed(out, summary.peak_memory);
}

static void put_packed(xp_batch_t *batch, const xp_packed_t *packed)
{
    const xp_shape_key_t *key = &packed->key;
    size_t shape_length = 0;

    if (!apr_hash_get(batch->shapes, key, sizeof *key)) {
        apr_hash_set(batch->shapes, apr_pmemdup(batch->pool, key, sizeof *key), sizeof *key, "");
        shape_length = packed->shape.length;
    }
    xp_buffer_append(batch->bytes, key, sizeof *key);
    xp_buffer_varint(batch->bytes, shape_length);
    xp_buffer_append(batch->bytes, packed->shape.data, shape_length);
    xp_buffer_varint(batch->bytes, packed->values.length);
    xp_buffer_append(batch->bytes, packed->values.data, packed->values.length);
}

apr_status_t xp_batch_add(xp_batch_t *batch, const xp_profile_head_t *head, const xp_graph_t *graph)
{
    xp_packed_t packed;

    if (batch->count == XP_BATCH_MAX_PROFILES ||
        xp_pack(&packed, batch->packer, graph) != APR_SUCCESS) {
        return XP_GRAPH_TOO_LARGE;
    }
    put_head(batch->bytes, head);
    put_summary(batch->bytes, graph);
    put_packed(batch, &packed);
    if (batch->count++ == 0) {
        batch->first_id = apr_pstrdup(batch->pool, head->id);
    }
    return batch->bytes->failed ? XP_GRAPH_TOO_LARGE : APR_SUCCESS;
}

int xp_batch_count(const xp_batch_t *batch)
{
    return batch->count;
}

const char *xp_batch_first_id(const xp_batch_t *batch)
{
    return batch->first_id;
}

xp_bytes_t xp_batch_bytes(const xp_batch_t *batch)
{
    return (xp_bytes_t){batch->bytes->data, batch->bytes->length};
}

static bool is_name(const char *text, size_t limit)
{
    size_t length = strlen(text);

    return length <= limit && xp_name_is_clean(text, length);
}

static bool take_head(xp_profile_head_t *head, xp_wire_t *in, apr_pool_t *scratch)
{
    head->id = xp_wire_text(in);
    head->labels = xp_wire_text(in);
    head->file = xp_wire_text(in);
    head->time = xp_wire_signed(in);
    head->source = (xp_graph_source_t)xp_wire_number(in, XP_GRAPH_FROM_TRACED_PROBE);

    apr_pool_clear(scratch);
    return *head->id && is_name(head->id, XP_CALLGRAPH_MAX_ID) &&
           is_name(head->file, XP_CALLGRAPH_MAX_FILE) && head->time >= 0 &&
           head->time < XP_END_OF_TIME && xp_labels_are_valid(head->labels, scratch);
}

static void take_summary(xp_graph_summary_t *summary, xp_wire_t *in)
{
    summary->edges = xp_wire_signed(in);
    summary->metrics = xp_wire_signed(in);
    summary->profiles = xp_wire_signed(in);
    summary->wt = xp_wire_signed(in);
    summary->cpu = xp_wire_signed(in);
    summary->io = xp_wire_signed(in);
    summary->peak_memory = xp_wire_signed(in);
}

static xp_bytes_t take_bytes(xp_wire_t *in)
{
    size_t length = xp_wire_count(in);

    if (length > (size_t)(in->end - in->at)) {
        in->damaged = true;
        length = 0;
    }
    in->at += length;
    return (xp_bytes_t){in->at - length, length};
}

static bool take_packed(xp_packed_t *packed, xp_wire_t *in, apr_hash_t *shapes)
{
    xp_wire_bytes(&packed->key, in, sizeof packed->key);
    packed->shape = take_bytes(in);
    packed->values = take_bytes(in);
    if (packed->shape.length > 0) {
        xp_packed_t *first = apr_pmemdup(apr_hash_pool_get(shapes), packed, sizeof *packed);

        first->key = xp_shape_key(first->shape);
        apr_hash_set(shapes, &first->key, sizeof first->key, first);
    }
    const xp_packed_t *known = apr_hash_get(shapes, &packed->key, sizeof packed->key);
    if (known) {
        packed->shape = known->shape;
    }
    return known && !in->damaged;
}

apr_status_t xp_batch_parse(apr_array_header_t **items, xp_bytes_t bytes, apr_pool_t *pool)
{
    xp_wire_t in = xp_wire_open(bytes.data, bytes.length);
    apr_hash_t *shapes = apr_hash_make(pool);
    bool sound = xp_wire_number(&in, UINT64_MAX) == BATCH_VERSION;
    apr_pool_t *scratch;

    apr_pool_create(&scratch, pool);
    *items = apr_array_make(pool, 1, sizeof(xp_batch_item_t));
    while (sound && in.at < in.end) {
        xp_batch_item_t *item = apr_array_push(*items);

        sound = take_head(&item->head, &in, scratch) && (*items)->nelts <= XP_BATCH_MAX_PROFILES;
        take_summary(&item->summary, &in);
        sound = sound && take_packed(&item->packed, &in, shapes);
    }
    apr_pool_destroy(scratch);
    return sound ? APR_SUCCESS : XP_GRAPH_DAMAGED;
}

apr_status_t xp_batch_scale(xp_batch_t **batch, int64_t factor, apr_pool_t *pool)
{
    xp_sum_t *sum = xp_sum_make(pool);
    apr_array_header_t *items;
    apr_status_t rv = xp_batch_parse(&items, xp_batch_bytes(*batch), pool);

    *batch = xp_batch_make(pool);
    for (int i = 0; rv == APR_SUCCESS && i < items->nelts; i++) {
        const xp_batch_item_t *item = &APR_ARRAY_IDX(items, i, xp_batch_item_t);

        xp_sum_clear(sum);
        rv = xp_sum_add(sum, &item->packed);
        if (rv == APR_SUCCESS) {
            xp_graph_scale(xp_sum_graph(sum), factor);
            rv = xp_batch_add(*batch, &item->head, xp_sum_graph(sum));
        }
    }
    return rv;
}
