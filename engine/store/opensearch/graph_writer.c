/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/graphs.h"

#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/callgraph/labels.h"
#include "engine/store/opensearch/bulk.h"
#include "engine/store/opensearch/outbox.h"
#include "engine/store/opensearch/shipper.h"
#include "engine/store/shares.h"
#include "engine/encoding/zstd.h"

#define MAX_BULK_BYTES ((size_t)8 << 20)
#define MAX_BULK_RECORDS 1000

static json_t *describe(apr_pool_t *pool)
{
    static const char *const numbers[] = {"lot",     "window",      "written", "edges",
                                          "metrics", "profiles",    "wt",      "cpu",
                                          "io",      "peak_memory", "origin",  NULL};
    json_t *keyword = xp_json_pack(pool, "{ss}", "type", "keyword");
    json_t *binary = xp_json_pack(pool, "{ss sb}", "type", "binary", "store", true);
    json_t *fields = json_pack("{sO sO sO sO}", "aggregate", keyword, "label", keyword, "shape",
                               binary, "values", binary);

    for (const char *const *name = numbers; *name; name++) {
        json_object_set_new(fields, *name, json_pack("{ss}", "type", "long"));
    }
    return xp_json_pack(pool, "{s{} s{sb s{s[ss]} so}}", "settings", "mappings", "dynamic", false,
                        "_source", "excludes", "shape", "values", "properties", fields);
}

const xp_index_kind_t xp_graph_index_kind = {"graphs", 1, describe, "shape"};

typedef struct {
    xp_callgraph_writer_t interface;
    xp_callgraph_writer_t *local;
    const xp_collector_t *collector;
    const char *outbox;
    xp_shipper_t *shipper;
    xp_zstd_t *zstd;
} writer_t;

static json_t *compress(xp_bytes_t bytes, xp_zstd_t *zstd, xp_buffer_t *packed)
{
    packed->length = 0;
    xp_zstd_pack(packed, zstd, &(xp_buffer_t){.data = (char *)bytes.data, .length = bytes.length});
    return packed->failed ? NULL : xp_json_base64(packed->data, packed->length);
}

json_t *xp_graph_document(const xp_batch_item_t *item, int64_t written_us, xp_zstd_t *zstd,
                          apr_pool_t *pool)
{
    const xp_profile_head_t *head = &item->head;
    const xp_graph_summary_t *summary = &item->summary;
    int64_t window = xp_window_start(head->time);
    xp_buffer_t *packed = xp_buffer_create(pool);
    json_t *labels = json_array();
    xp_graph_label_t label;

    for (const char *rest = head->labels; xp_labels_next(&label, &rest, pool);) {
        json_array_append_new(labels, xp_json_text(label.line));
    }
    return json_pack("{sI ss so so sI sI sI si sI sI sI sI sI sI sI so so}", "lot",
                     (json_int_t)(uint32_t)xp_hash_text(head->id, 0), "aggregate",
                     xp_aggregate_id(head->labels, window, pool), "label", labels, "file",
                     xp_json_text(head->file), "time", (json_int_t)head->time, "window",
                     (json_int_t)window, "written", (json_int_t)written_us, "origin",
                     (int)head->source, "edges", (json_int_t)summary->edges, "metrics",
                     (json_int_t)summary->metrics, "profiles", (json_int_t)summary->profiles, "wt",
                     (json_int_t)summary->wt, "cpu", (json_int_t)summary->cpu, "io",
                     (json_int_t)summary->io, "peak_memory", (json_int_t)summary->peak_memory,
                     "shape", compress(item->packed.shape, zstd, packed), "values",
                     compress(item->packed.values, zstd, packed));
}

static apr_status_t post(writer_t *writer, const apr_array_header_t *items, apr_pool_t *scratch)
{
    int64_t now_us = xp_clock_wall_us();
    const char *index = xp_index_name(writer->collector->cluster, &xp_graph_index_kind,
                                      apr_time_sec(now_us), scratch);
    xp_buffer_t *bulk = xp_buffer_create(scratch);
    apr_status_t rv = APR_SUCCESS;
    uint64_t records = 0;
    apr_pool_t *each;

    apr_pool_create(&each, scratch);
    for (int i = 0; i < items->nelts && rv == APR_SUCCESS; i++) {
        const xp_batch_item_t *item = &APR_ARRAY_IDX(items, i, xp_batch_item_t);

        xp_bulk_add(bulk, "create", index, item->head.id,
                    xp_graph_document(item, now_us + i, writer->zstd, each));
        if (++records == MAX_BULK_RECORDS || bulk->length >= MAX_BULK_BYTES ||
            i == items->nelts - 1) {
            rv = xp_outbox_put(writer->outbox, bulk, records, each);
            records = bulk->length = 0;
        }
        apr_pool_clear(each);
    }
    xp_shipper_wake(writer->shipper);
    return rv;
}

/** An acknowledged upload is never dropped for room, so the probe's graphs get only half. */
static bool has_room(const writer_t *writer, xp_graph_source_t source, apr_pool_t *scratch)
{
    uint64_t room =
        writer->collector->settings->retention_bytes / 100 * XP_CALLGRAPHS_SHARE_PERCENT;

    return xp_outbox_bytes(xp_outbox_list(writer->outbox, scratch)) <
           (source == XP_GRAPH_FROM_UPLOAD ? room : room / 2);
}

static apr_status_t add(xp_callgraph_writer_t *interface, int *stored,
                        const apr_array_header_t *items, apr_pool_t *scratch)
{
    writer_t *writer = (writer_t *)interface;

    if (items->nelts > 0 &&
        !has_room(writer, APR_ARRAY_IDX(items, 0, xp_batch_item_t).head.source, scratch)) {
        return XP_CALLGRAPHS_FULL;
    }
    apr_status_t rv = writer->local->add(writer->local, stored, items, scratch);

    /* Known ones too: this may be the second try of a batch that did not reach the outbox. */
    return rv == APR_SUCCESS ? post(writer, items, scratch) : rv;
}

static apr_status_t replace(xp_callgraph_writer_t *interface, const char *id,
                            const xp_batch_item_t *item, apr_pool_t *scratch)
{
    xp_callgraph_writer_t *local = ((writer_t *)interface)->local;

    return local->replace(local, id, item, scratch);
}

static apr_status_t erase(xp_callgraph_writer_t *interface, const apr_array_header_t *ids,
                          apr_pool_t *scratch)
{
    xp_callgraph_writer_t *local = ((writer_t *)interface)->local;

    return local->erase(local, ids, scratch);
}

static apr_status_t purge(xp_callgraph_writer_t *interface, apr_pool_t *scratch)
{
    xp_callgraph_writer_t *local = ((writer_t *)interface)->local;

    return local->purge(local, scratch);
}

static void maintain(xp_callgraph_writer_t *interface, apr_pool_t *scratch)
{
    writer_t *writer = (writer_t *)interface;
    xp_segment_t *segment = writer->collector->segment;

    writer->local->maintain(writer->local, scratch);
    xp_count(segment, XP_COUNTER_UNSTORED_CALL_GRAPHS, xp_shipper_take_losses(writer->shipper));
    xp_shipper_problem(segment->store.graphs_problem, sizeof segment->store.graphs_problem,
                       writer->shipper);
}

static void prepare(xp_callgraph_writer_t *interface, const char *labels, apr_pool_t *scratch)
{
    xp_callgraph_writer_t *local = ((writer_t *)interface)->local;

    local->prepare(local, labels, scratch);
}

static void check(xp_callgraph_writer_t *interface, apr_pool_t *scratch)
{
    xp_callgraph_writer_t *local = ((writer_t *)interface)->local;

    local->check(local, scratch);
}

static json_t *id_of(xp_bytes_t record)
{
    json_t *action = json_loadb(record.data, record.length, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *id = xp_json_text(xp_json_string_at(action, "create._id"));

    json_decref(action);
    return id;
}

/**
 * Send the profiles that the cluster does not have. OpenSearch keeps an id unique only within one
 * index, and the same profile may have been uploaded on another day.
 */
static apr_status_t send_new(uint64_t *refused, xp_cluster_t *cluster,
                             const apr_array_header_t *records, apr_pool_t *pool)
{
    xp_index_set_t indexes = {.names =
                                  xp_index_pattern(cluster->address, &xp_graph_index_kind, pool),
                              .may_be_incomplete = true};
    apr_array_header_t *unknown = apr_array_make(pool, records->nelts, sizeof(xp_bytes_t));
    json_t *ids = xp_json_pack(pool, "[]");
    apr_hash_t *known = apr_hash_make(pool);
    json_t *reply;

    for (int i = 0; i < records->nelts; i++) {
        json_array_append_new(ids, id_of(APR_ARRAY_IDX(records, i, xp_bytes_t)));
    }
    json_t *search = xp_json_pack(pool, "{si sb s{s{sO}}}", "size", records->nelts, "_source",
                                  false, "query", "ids", "values", ids);
    apr_status_t rv = xp_indexes_search(&reply, cluster, &indexes, search, pool);
    const json_t *hits = xp_json_at(reply, "hits.hits");

    /* Lost shards of earlier days must not hold up new profiles, even if no other shard exists. */
    if (strcmp(xp_json_string_at(reply, "error.reason"), "all shards failed") == 0 &&
        cluster->status == XP_STATUS_UNAVAILABLE) {
        rv = APR_SUCCESS;
    }
    for (size_t i = 0; i < json_array_size(hits); i++) {
        apr_hash_set(known, xp_json_string_at(json_array_get(hits, i), "_id"), APR_HASH_KEY_STRING,
                     "");
    }
    for (int i = 0; i < records->nelts; i++) {
        if (!apr_hash_get(known, xp_json_string_at(json_array_get(ids, (size_t)i), ""),
                          APR_HASH_KEY_STRING)) {
            APR_ARRAY_PUSH(unknown, xp_bytes_t) = APR_ARRAY_IDX(records, i, xp_bytes_t);
        }
    }
    return rv == APR_SUCCESS ? xp_bulk_send(refused, cluster, unknown, true, pool) : rv;
}

xp_callgraph_writer_t *xp_opensearch_graph_writer(xp_callgraph_writer_t *local,
                                                  const xp_collector_t *collector)
{
    const xp_settings_t *settings = collector->settings;
    writer_t *writer = apr_palloc(collector->pool, sizeof *writer);

    *writer = (writer_t){
        .interface = {.add = add,
                      .replace = replace,
                      .erase = erase,
                      .purge = purge,
                      .maintain = maintain,
                      .prepare = prepare,
                      .check = check},
        .local = local,
        .collector = collector,
        .outbox = xp_outbox_path(settings->state_dir, xp_graph_index_kind.name, collector->pool),
        .zstd = xp_zstd_create(collector->pool),
    };
    writer->shipper = xp_shipper_start(
        &(xp_shipping_t){&xp_graph_index_kind, collector->cluster, writer->outbox,
                         apr_time_from_sec(settings->retention_seconds), 0, send_new},
        collector->pool);
    return &writer->interface;
}
