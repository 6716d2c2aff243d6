/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/graphs.h"

#include <stdlib.h>

#include <apr_strings.h>

#include "engine/base/allowance.h"
#include "engine/callgraph/labels.h"
#include "engine/store/opensearch/bulk.h"
#include "engine/store/opensearch/outbox.h"
#include "engine/encoding/zstd.h"

#define PAGE 100
#define CLOCK_MARGIN 86400 /* seconds; covers an upload whose time is in the wrong zone */
#define LISTING_PAGE 1000
#define OUTBOX_WAIT_NS (3 * XP_NS_PER_SECOND)

typedef struct {
    xp_callgraph_reader_t interface;
    xp_cluster_t *cluster;
    xp_index_set_t indexes;
    const char *outbox;
    int64_t opened_us;
    int64_t oldest_us;
    bool is_behind; /* Call graphs from before the query have not been sent. */
    apr_pool_t *pool;
} reader_t;

/** Wait a little for this server's earlier uploads to be sent: their author expects to see them. */
static apr_status_t await_outbox(reader_t *reader, apr_pool_t *pool)
{
    uint64_t deadline = xp_clock_now() + OUTBOX_WAIT_NS;
    const char *outage;

    while (!(outage = xp_outbox_outage(reader->outbox, pool))) {
        const apr_array_header_t *bulk_files = xp_outbox_list(reader->outbox, pool);

        if (bulk_files->nelts == 0 ||
            APR_ARRAY_IDX(bulk_files, 0, xp_bulk_file_t).written_us > reader->opened_us) {
            return APR_SUCCESS;
        }
        if (xp_clock_now() > deadline || !xp_allowance_may_wait()) {
            reader->is_behind = true;
            return APR_SUCCESS;
        }
        apr_sleep(apr_time_from_msec(25));
    }
    return xp_cluster_fail("%s", outage);
}

/** @param query NULL for all call graphs */
static apr_status_t search(json_t **reply, reader_t *reader, json_t *query, json_t *body,
                           apr_pool_t *pool)
{
    apr_status_t rv = await_outbox(reader, pool);

    *reply = NULL;
    reader->opened_us = 0; /* One wait is enough. */
    if (rv != APR_SUCCESS) {
        return rv;
    }
    json_object_set_new(body, "query",
                        json_pack("{s{sO sO*}}", "bool", "filter",
                                  xp_query_range("written", reader->oldest_us, INT64_MAX, pool),
                                  "must", query));
    return xp_indexes_search(reply, reader->cluster, &reader->indexes, body, pool);
}

static json_t *has(const char *field, const char *value, apr_pool_t *pool)
{
    return value ? xp_query_term(field, value, pool) : NULL;
}

static json_t *query_of(const xp_graph_selector_t *selector, apr_pool_t *pool)
{
    xp_graph_label_t label;

    if (selector->id) {
        return xp_json_pack(pool, "{s{s[OO]}}", "bool", "should", has("_id", selector->id, pool),
                            has("aggregate", selector->id, pool));
    }
    int64_t end = selector->end <= 0                ? INT64_MAX
                  : selector->end < selector->start ? 0
                                                    : selector->end;
    json_t *all =
        json_pack("[O]", xp_query_range("window", xp_window_start(selector->start), end, pool));

    for (const char *rest = selector->labels; xp_labels_next(&label, &rest, pool);) {
        json_array_append(all, has("label", label.line, pool));
    }
    return xp_json_pack(pool, "{s{so}}", "bool", "filter", all);
}

static xp_bytes_t unpack(const json_t *hit, const char *field, xp_zstd_t *zstd, apr_pool_t *pool)
{
    size_t length;
    const char *bytes = xp_hit_bytes(&length, hit, field, pool);
    xp_wire_t plain = xp_zstd_unpack(zstd, bytes, length, pool);

    return plain.damaged ? (xp_bytes_t){"", 0}
                         : (xp_bytes_t){plain.at, (size_t)(plain.end - plain.at)};
}

static apr_status_t add_hits(xp_sum_t *sum, const json_t *hits, apr_pool_t *pool)
{
    xp_zstd_t *zstd = xp_zstd_create(pool);
    apr_status_t rv = APR_SUCCESS;
    apr_pool_t *each;

    apr_pool_create(&each, pool);
    for (size_t i = 0; i < json_array_size(hits) && rv == APR_SUCCESS; i++) {
        xp_packed_t packed = {.shape = unpack(json_array_get(hits, i), "shape", zstd, each),
                              .values = unpack(json_array_get(hits, i), "values", zstd, each)};

        packed.key = xp_shape_key(packed.shape);
        rv = xp_sum_add(sum, &packed);
        apr_pool_clear(each);
    }
    return rv == XP_GRAPH_DAMAGED ? xp_cluster_fail("a call graph in the cluster is damaged") : rv;
}

/**
 * A sum of call graphs is exact or fails, so a lost shard fails every search that reads its index.
 * If a shard is lost, leave out the indexes that were written well before the selection starts.
 * Otherwise read them all, since an upload may state a time in the future.
 */
static apr_status_t avoid_lost_shards(reader_t *reader, const xp_graph_selector_t *selector)
{
    xp_index_set_t all = {
        xp_index_pattern(reader->cluster->address, &xp_graph_index_kind, reader->pool),
        .may_be_incomplete = true};
    json_t *reply;

    reader->indexes.names = all.names;
    if (selector->id || selector->start <= CLOCK_MARGIN ||
        xp_outbox_outage(reader->outbox, reader->pool)) {
        return APR_SUCCESS;
    }
    apr_status_t rv = xp_indexes_search(
        &reply, reader->cluster, &all,
        xp_json_pack(reader->pool, "{si sb}", "size", 0, "track_total_hits", false), reader->pool);

    if (rv != APR_SUCCESS || !all.is_incomplete) {
        return rv;
    }
    return xp_indexes_choose(&reader->indexes, reader->cluster, &xp_graph_index_kind,
                             selector->start - CLOCK_MARGIN, INT64_MAX, reader->pool);
}

static apr_status_t select_graphs(xp_callgraph_reader_t *interface, xp_sum_t *sum,
                                  const xp_graph_selector_t *selector)
{
    reader_t *reader = (reader_t *)interface;
    json_t *query = query_of(selector, reader->pool);
    apr_status_t rv = avoid_lost_shards(reader, selector);
    json_t *after = NULL;
    size_t found = 0;
    apr_pool_t *page;

    apr_pool_create(&page, reader->pool);
    for (size_t count = PAGE; count == PAGE && rv == APR_SUCCESS; apr_pool_clear(page)) {
        json_t *reply;

        rv = search(&reply, reader, query,
                    xp_json_pack(page, "{si sb s[ss] s[ss] sO*}", "size", PAGE, "track_total_hits",
                                 false, "stored_fields", "shape", "values", "sort", "written",
                                 "lot", "search_after", after),
                    page);
        const json_t *hits = xp_json_at(reply, "hits.hits");
        const json_t *last = json_array_get(hits, PAGE - 1);

        found += count = json_array_size(hits);
        rv = rv == APR_SUCCESS ? add_hits(sum, hits, page) : rv;
        after = xp_json_keep(json_incref(xp_json_at(last, "sort")), reader->pool);
    }
    if (rv != APR_SUCCESS || found > 0) {
        return rv;
    }
    return reader->is_behind ? xp_cluster_fail("nothing matches yet, but this server's call graphs "
                                               "are still being sent to OpenSearch")
                             : APR_ENOENT;
}

static xp_graph_listing_t listing_of(const json_t *hit, apr_pool_t *pool)
{
    const json_t *source = xp_json_at(hit, "_source");
    const json_t *lines = xp_json_at(source, "label");
    const char *labels = "";

    for (size_t i = 0; i < json_array_size(lines); i++) {
        labels = apr_pstrcat(pool, labels, xp_json_string_at(json_array_get(lines, i), ""), NULL);
    }
    return (xp_graph_listing_t){
        .head = {apr_pstrdup(pool, xp_json_string_at(hit, "_id")),
                 xp_labels_are_valid(labels, pool) ? labels : "",
                 apr_pstrdup(pool, xp_json_string_at(source, "file")),
                 xp_json_number_at(source, "time"),
                 (xp_graph_source_t)xp_json_number_at(source, "origin")},
        .summary = {xp_json_number_at(source, "edges"), xp_json_number_at(source, "metrics"),
                    xp_json_number_at(source, "profiles"), xp_json_number_at(source, "wt"),
                    xp_json_number_at(source, "cpu"), xp_json_number_at(source, "io"),
                    xp_json_number_at(source, "peak_memory")},
    };
}

static apr_status_t list_profiles(xp_callgraph_reader_t *interface, apr_array_header_t *listings,
                                  const char *id, int limit)
{
    reader_t *reader = (reader_t *)interface;
    json_t *reply;
    apr_status_t rv =
        search(&reply, reader, has("_id", id, reader->pool),
               xp_json_pack(reader->pool, "{si s{ss}}", "size", limit, "sort", "written", "desc"),
               reader->pool);
    const json_t *hits = xp_json_at(reply, "hits.hits");

    for (size_t i = 0; i < json_array_size(hits); i++) {
        APR_ARRAY_PUSH(listings, xp_graph_listing_t) =
            listing_of(json_array_get(hits, i), listings->pool);
    }
    return rv;
}

/** Release 0.1.0 did not index `origin`. Every graph from its probe has an `endpoint` label. */
static json_t *uploads_query(apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{s[{s{si}} {s{s[{s{ss}} {s{ss}}]}}]}}", "bool", "should", "term",
                        "origin", XP_GRAPH_FROM_UPLOAD, "bool", "must_not", "exists", "field",
                        "origin", "prefix", "label", "endpoint\t");
}

static apr_status_t list_uploads(xp_callgraph_reader_t *interface, apr_array_header_t *listings,
                                 const char *text, int limit)
{
    reader_t *reader = (reader_t *)interface;
    int size = *text ? LISTING_PAGE : limit;
    apr_status_t rv = APR_SUCCESS;
    json_t *after = NULL;
    apr_pool_t *page;

    apr_pool_create(&page, reader->pool);
    do {
        json_t *reply;

        rv = search(&reply, reader, uploads_query(page),
                    xp_json_pack(page, "{si sb s[{ss} s] sO*}", "size", size, "track_total_hits",
                                 false, "sort", "written", "desc", "lot", "search_after", after),
                    page);
        const json_t *hits = xp_json_at(reply, "hits.hits");

        for (size_t i = 0; i < json_array_size(hits) && listings->nelts < limit; i++) {
            xp_profile_head_t head = listing_of(json_array_get(hits, i), page).head;

            if (head.source == XP_GRAPH_FROM_UPLOAD &&
                xp_profile_head_contains(&head, text, page)) {
                APR_ARRAY_PUSH(listings, xp_graph_listing_t) =
                    listing_of(json_array_get(hits, i), listings->pool);
            }
        }
        after = xp_json_keep(
            json_incref(xp_json_at(json_array_get(hits, (size_t)size - 1), "sort")), reader->pool);
        apr_pool_clear(page);
    } while (rv == APR_SUCCESS && after && listings->nelts < limit);
    return rv;
}

/** How each field of an aggregate's profiles is combined. */
static const char *const SUMMARIES[][2] = {
    {"max", "written"}, {"max", "edges"}, {"max", "peak_memory"}, {"sum", "profiles"},
    {"sum", "wt"},      {"sum", "cpu"},   {"sum", "io"},          {"terms", "metrics"}};

/** Its edges are those of its largest profile: only summing them all would tell their union. */
static xp_graph_listing_t aggregate_of(const json_t *bucket, apr_pool_t *pool)
{
    xp_graph_listing_t listing = listing_of(xp_json_at(bucket, "last.hits.hits.0"), pool);
    const json_t *metrics = xp_json_at(bucket, "metrics.buckets");

    listing.head.id = apr_pstrdup(pool, xp_json_string_at(bucket, "key"));
    listing.head.file = "";
    listing.head.time = xp_window_start(listing.head.time);
    listing.head.source =
        listing.head.source == XP_GRAPH_FROM_UPLOAD ? XP_GRAPH_FROM_UPLOAD : XP_GRAPH_FROM_PROBE;
    listing.summary = (xp_graph_summary_t){
        xp_json_number_at(bucket, "edges.value"),      0,
        xp_json_number_at(bucket, "profiles.value"),   xp_json_number_at(bucket, "wt.value"),
        xp_json_number_at(bucket, "cpu.value"),        xp_json_number_at(bucket, "io.value"),
        xp_json_number_at(bucket, "peak_memory.value")};
    for (size_t i = 0; i < json_array_size(metrics); i++) {
        int64_t recorded = xp_json_number_at(json_array_get(metrics, i), "key");

        listing.summary.metrics |= recorded;
        if (!(recorded & XP_METRIC_BIT(XP_METRIC_CPU))) {
            listing.without_cpu =
                xp_saturating_add(listing.without_cpu,
                                  xp_json_number_at(json_array_get(metrics, i), "profiles.value"));
        }
    }
    return listing;
}

static apr_status_t list_aggregates(xp_callgraph_reader_t *interface, apr_array_header_t *listings,
                                    const char *id, int limit)
{
    reader_t *reader = (reader_t *)interface;
    json_t *reply;
    json_t *parts = json_pack("{s{s{si}}}", "last", "top_hits", "size", 1);

    for (size_t i = 0; i < sizeof SUMMARIES / sizeof *SUMMARIES; i++) {
        json_object_set_new(parts, SUMMARIES[i][1],
                            json_pack("{s{ss}}", SUMMARIES[i][0], "field", SUMMARIES[i][1]));
    }
    json_object_set_new(json_object_get(parts, "metrics"), "aggs",
                        json_pack("{sO}", "profiles", json_object_get(parts, "profiles")));
    apr_status_t rv = search(&reply, reader, has("aggregate", id, reader->pool),
                             xp_json_pack(reader->pool, "{si s{s{s{ss si s{ss}} so}}}", "size", 0,
                                          "aggs", "all", "terms", "field", "aggregate", "size",
                                          limit, "order", "written", "desc", "aggs", parts),
                             reader->pool);
    const json_t *buckets = xp_json_at(reply, "aggregations.all.buckets");
    int first = listings->nelts;

    /* Latest window first, and within one, as they came: last written first. */
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        xp_graph_listing_t listing = aggregate_of(json_array_get(buckets, i), listings->pool);
        xp_graph_listing_t *place = apr_array_push(listings);

        for (int at = listings->nelts - 1; at > first && place[-1].head.time < listing.head.time;
             at--, place--) {
            place[0] = place[-1];
        }
        *place = listing;
    }
    return rv;
}

static apr_status_t list_labels(xp_callgraph_reader_t *interface, apr_array_header_t *labels,
                                int limit)
{
    reader_t *reader = (reader_t *)interface;
    json_t *reply;
    apr_status_t rv = search(&reply, reader, NULL,
                             xp_json_pack(reader->pool, "{si s{s{s{ss si}}}}", "size", 0, "aggs",
                                          "all", "terms", "field", "label", "size", limit),
                             reader->pool);
    const json_t *buckets = xp_json_at(reply, "aggregations.all.buckets");

    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const char *line = xp_json_string_at(json_array_get(buckets, i), "key");

        if (xp_labels_are_valid(line, reader->pool)) {
            APR_ARRAY_PUSH(labels, const char *) = apr_pstrdup(labels->pool, line);
        }
    }
    return rv;
}

/** A bulk record that writes the item in the hit's place, and in the same index. */
static xp_bytes_t record_for(const json_t *hit, const xp_batch_item_t *item, apr_pool_t *pool)
{
    const char *index = xp_json_string_at(hit, "_index");
    const char *id = xp_json_string_at(hit, "_id");
    xp_buffer_t *record = xp_buffer_create(pool);

    xp_bulk_add(record, "index", index, id,
                xp_graph_document(item, xp_json_number_at(hit, "_source.written"),
                                  xp_zstd_create(pool), pool));
    return (xp_bytes_t){record->data, record->failed ? 0 : record->length};
}

static apr_status_t replace_hits(reader_t *reader, const json_t *hits, const xp_batch_item_t *item,
                                 apr_pool_t *pool)
{
    apr_array_header_t *records = apr_array_make(pool, 1, sizeof(xp_bytes_t));
    uint64_t refused = 0;

    for (size_t i = 0; i < json_array_size(hits); i++) {
        xp_bytes_t record = record_for(json_array_get(hits, i), item, pool);

        if (record.length == 0) {
            return APR_ENOMEM;
        }
        APR_ARRAY_PUSH(records, xp_bytes_t) = record;
    }
    apr_status_t rv = xp_bulk_send(&refused, reader->cluster, records, true, pool);
    return refused > 0 ? xp_cluster_fail("OpenSearch refused the change") : rv;
}

static apr_status_t replace(xp_callgraph_reader_t *interface, const char *id,
                            const xp_batch_item_t *item)
{
    reader_t *reader = (reader_t *)interface;
    json_t *query = query_of(&(xp_graph_selector_t){.id = id}, reader->pool);
    apr_status_t rv = APR_SUCCESS;
    size_t found = 0;
    apr_pool_t *page;

    /* Only an aggregate fills a page, and each page of it is gone before the next is sought. */
    apr_pool_create(&page, reader->pool);
    for (size_t count = LISTING_PAGE; count == LISTING_PAGE && rv == APR_SUCCESS;
         apr_pool_clear(page)) {
        json_t *reply;

        rv =
            search(&reply, reader, query,
                   xp_json_pack(page, "{si ss}", "size", LISTING_PAGE, "_source", "written"), page);
        const json_t *hits = xp_json_at(reply, "hits.hits");

        found += count = json_array_size(hits);
        if (rv == APR_SUCCESS) {
            rv = item ? replace_hits(reader, hits, item, page)
                      : xp_bulk_delete(reader->cluster, hits, page);
        }
    }
    return rv == APR_SUCCESS && found == 0 ? APR_ENOENT : rv;
}

/** /api/health must answer whatever state the cluster is in, so this is the outbox alone. */
static apr_status_t measure(xp_callgraph_reader_t *interface, xp_callgraph_usage_t *usage)
{
    const reader_t *reader = (reader_t *)interface;

    *usage = (xp_callgraph_usage_t){
        .bytes = xp_outbox_bytes(xp_outbox_list(reader->outbox, reader->pool))};
    return APR_SUCCESS;
}

xp_callgraph_reader_t *xp_opensearch_graph_reader(const xp_settings_t *settings,
                                                  const xp_cluster_address_t *cluster,
                                                  uint64_t deadline, apr_pool_t *pool)
{
    reader_t *reader = apr_palloc(pool, sizeof *reader);
    int64_t now_us = xp_clock_wall_us();

    *reader = (reader_t){
        .interface = {.select = select_graphs,
                      .list_aggregates = list_aggregates,
                      .list_profiles = list_profiles,
                      .list_uploads = list_uploads,
                      .list_labels = list_labels,
                      .replace = replace,
                      .measure = measure},
        .cluster = xp_cluster_create(cluster, pool),
        .indexes.names = xp_index_pattern(cluster, &xp_graph_index_kind, pool),
        .outbox = xp_outbox_path(settings->state_dir, xp_graph_index_kind.name, pool),
        .opened_us = now_us,
        .oldest_us = now_us - apr_time_from_sec(settings->retention_seconds),
        .pool = pool,
    };
    reader->cluster->deadline_ns = deadline;
    return &reader->interface;
}
