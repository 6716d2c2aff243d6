/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The overview's totals and merged flame graphs. OpenSearch sums up the steps and the endpoints.
 * Statements, findings and stacks are lists inside each trace, so this server reads a smaller
 * sample of traces and adds those up with the code that both stores share.
 *
 * Two factors meet here. A stored trace stands for `weight` requests, and if a stratum is too large
 * to sum, each trace in its sample stands for several stored traces.
 */
#include "engine/store/opensearch/traces.h"

#include <math.h>

#include <apr_time.h>

#include "engine/trace/totals/merge.h"

/* The most that is read of each stratum. */
enum {
    MAX_SUMMED = 50000, /* One bucket each at worst, and a search may make 65,535. */
    MAX_DIGESTS = 2500,
    MAX_PROFILES = 1500,
    MAX_ENDPOINTS = XP_AGGREGATE_MAX_STORED - 1, /* The rest share one more row. */
};

static json_t *sum_of(const char *field)
{
    return json_pack("{s{ss}}", "sum", "field", field);
}

static json_t *sum_of_weights(void)
{
    return json_pack("{s{ss si}}", "sum", "field", "weight", "missing", 1);
}

/** The aggregations that stats_of() reads from a bucket. */
static json_t *stats_aggregations(void)
{
    json_t *classes = json_pack("{s{ss si si} s{so}}", "histogram", "field", "class", "interval", 1,
                                "min_doc_count", 1, "aggs", "requests", sum_of_weights());
    json_t *timed = json_pack("{s{s{s{s{si}}}} s{s{s{ss}}}}", "filter", "bool", "must_not", "term",
                              "k_stream", 1, "aggs", "longest", "max", "field", "k_duration");
    json_t *all =
        json_pack("{so so so so so}", "requests", sum_of_weights(), "failed", sum_of("failed"),
                  "total", sum_of("us_total"), "classes", classes, "timed", timed);

    json_object_set_new(all, "memory", json_pack("{s{ss}}", "max", "field", "k_php_memory"));
    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        json_object_set_new(all, xp_layer_fields[layer], sum_of(xp_layer_fields[layer]));
    }
    return all;
}

static int64_t scaled(const json_t *bucket, const char *sum, double factor)
{
    double amount = (double)xp_json_number_at(json_object_get(bucket, sum), "value") * factor;

    return amount > 0 ? llround(fmin(amount, 0x1p62)) : 0;
}

/** @param traces how many stored traces the bucket's documents stand for */
static xp_stats_t stats_of(const json_t *bucket, int64_t traces, apr_pool_t *pool)
{
    const json_t *classes = xp_json_at(bucket, "classes.buckets");
    int64_t documents = xp_json_number_at(bucket, "doc_count");
    int64_t requests = scaled(bucket, "requests", 1);
    double factor = documents > 0 ? (double)traces / (double)documents : 0;
    xp_stats_t stats = {.count = scaled(bucket, "requests", factor),
                        .errors = scaled(bucket, "failed", factor),
                        .total_us = scaled(bucket, "total", factor),
                        .max_us = scaled(xp_json_at(bucket, "timed"), "longest", 1),
                        .max_memory = scaled(bucket, "memory", 1)};
    int64_t before = 0;

    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        stats.layer_us[layer] = scaled(bucket, xp_layer_fields[layer], factor);
    }
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const json_t *class = json_array_get(classes, i);
        int64_t part = scaled(class, "requests", 1);

        xp_stats_add_class(&stats, (size_t)xp_json_number_at(class, "key"),
                           xp_apportion(stats.count, before, part, requests), pool);
        xp_accumulate(&before, part);
    }
    /* Only event streams have no class. */
    stats.streams = xp_apportion(stats.count, before, requests - before, requests);
    return stats;
}

typedef void bucket_adder_t(xp_aggregate_t *aggregate, const json_t *bucket,
                            const xp_stats_t *stats);

static void add_step(xp_aggregate_t *aggregate, const json_t *bucket, const xp_stats_t *stats)
{
    xp_aggregate_add_step(aggregate, apr_time_sec(xp_json_number_at(bucket, "key")), stats);
}

/** Finds the longest trace of a bucket, and an event stream only if it has nothing else. */
static json_t *example_aggregation(void)
{
    return json_pack("{s{si s[{s{ss si ss}} {ss} {ss}]}}", "top_hits", "size", 1, "sort",
                     "k_stream", "order", "asc", "missing", 0, "unmapped_type", "long",
                     "k_duration", "desc", "start", "desc");
}

static xp_example_t example_of(const json_t *bucket)
{
    const json_t *hit = xp_json_at(bucket, "example.hits.hits.0");
    bool is_stream = xp_json_number_at(hit, "sort.0") != 0;
    xp_example_t example = {.cost_us = is_stream ? 0 : xp_json_number_at(hit, "sort.1"),
                            .start_us = xp_json_number_at(hit, "sort.2")};

    (void)xp_trace_id_parse(&example.id, xp_json_string_at(hit, "_id"));
    return example;
}

static void add_endpoint(xp_aggregate_t *aggregate, const json_t *bucket, const xp_stats_t *stats)
{
    xp_example_t example = example_of(bucket);

    xp_aggregate_add_endpoint(aggregate, xp_json_string_at(bucket, "key"), stats, &example);
}

static void add_other(xp_aggregate_t *aggregate, const json_t *bucket, const xp_stats_t *stats)
{
    xp_example_t example = example_of(bucket);

    xp_aggregate_add_endpoint(aggregate, XP_OTHER_ENDPOINTS, stats, &example);
}

typedef struct {
    xp_aggregate_t *aggregate;
    const xp_cluster_reader_t *reader;
    json_t *query;
    int64_t count;
    apr_pool_t *pool;
} stratum_t;

/**
 * Sum up the stratum by buckets, and give each to `add`.
 * @param sums set to the aggregation's result
 * @param bucketing an aggregation that makes buckets, to which the sums are added
 */
static apr_status_t sum_by(const json_t **sums, const stratum_t *stratum, json_t *bucketing,
                           bucket_adder_t *add)
{
    apr_pool_t *pool = stratum->pool;
    json_t *parts = stats_aggregations();
    int64_t before = 0;
    json_t *reply;

    if (add != add_step) {
        json_object_set_new(parts, "example", example_aggregation());
    }
    json_object_set_new(bucketing, "aggs", parts);
    apr_status_t rv =
        xp_cluster_reader_search(&reply, stratum->reader, stratum->query,
                                 xp_json_pack(pool, "{si sb s{sO}}", "size", 0, "track_total_hits",
                                              true, "aggs", "sums", bucketing),
                                 pool);
    const json_t *buckets = xp_json_at(reply, "aggregations.sums.buckets");
    int64_t found = xp_json_number_at(reply, "hits.total.value");
    int64_t whole = stratum->count > MAX_SUMMED ? stratum->count : found;

    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *bucket = json_array_get(buckets, i);
        int64_t part = xp_json_number_at(bucket, "doc_count");
        xp_stats_t stats = stats_of(bucket, xp_apportion(whole, before, part, found), pool);

        stratum->aggregate->sampled |= stats.count != part;
        add(stratum->aggregate, bucket, &stats);
        xp_accumulate(&before, part);
    }
    *sums = xp_json_at(reply, "aggregations.sums");
    return rv;
}

/** An aggregation with one bucket, for the endpoints that the given buckets leave out. */
static json_t *all_but(const json_t *buckets, apr_pool_t *pool)
{
    json_t *names = json_array();

    for (size_t i = 0; i < json_array_size(buckets); i++) {
        json_array_append(names, xp_json_at(json_array_get(buckets, i), "key"));
    }
    return xp_json_pack(pool, "{s{s[{s{s{s{so}}}}]}}", "filters", "filters", "bool", "must_not",
                        "terms", "k_endpoint", names);
}

static apr_status_t sum_stratum(const stratum_t *stratum)
{
    json_t *steps =
        xp_json_pack(stratum->pool, "{s{ss si sI}}", "histogram", "field", "start", "min_doc_count",
                     1, "interval", (json_int_t)apr_time_from_sec(stratum->aggregate->step));
    json_t *endpoints = xp_json_pack(stratum->pool, "{s{ss si s{ss}}}", "terms", "field",
                                     "endpoint", "size", MAX_ENDPOINTS, "order", "total", "desc");
    const json_t *sums;
    apr_status_t rv = sum_by(&sums, stratum, steps, add_step);

    if (rv == APR_SUCCESS) {
        rv = sum_by(&sums, stratum, endpoints, add_endpoint);
    }
    if (rv == APR_SUCCESS && xp_json_number_at(sums, "sum_other_doc_count") > 0) {
        rv = sum_by(&sums, stratum, all_but(xp_json_at(sums, "buckets"), stratum->pool), add_other);
    }
    return rv;
}

typedef struct {
    const xp_cluster_reader_t *reader;
    xp_aggregate_t *aggregate;
    xp_profile_t *profile;
    int64_t read;
    apr_pool_t *scratch;
} adder_t;

static void add_groups(const json_t *hit, int64_t traces, void *context)
{
    adder_t *adder = context;
    const xp_digest_t *digest = xp_cluster_reader_digest(adder->reader, hit, adder->scratch);

    if (digest) {
        xp_aggregate_add_groups(adder->aggregate, digest, traces);
    }
    apr_pool_clear(adder->scratch);
}

apr_status_t xp_opensearch_aggregate(xp_aggregate_t *aggregate, xp_store_reader_t *handle,
                                     const xp_selection_t *selection)
{
    const xp_cluster_reader_t *reader = (xp_cluster_reader_t *)handle;
    adder_t adder = {.reader = reader, .aggregate = aggregate};
    xp_trace_counts_t counts;
    apr_status_t rv = xp_trace_counts_take(&counts, reader, selection);

    apr_pool_create(&adder.scratch, reader->pool);
    for (int i = 0; i < XP_STRATA && rv == APR_SUCCESS; i++) {
        if (counts.counts[i] > 0) {
            rv = sum_stratum(&(stratum_t){
                aggregate, reader, xp_trace_counts_sample(&counts, i, MAX_SUMMED, adder.scratch),
                counts.counts[i], adder.scratch});
            apr_pool_clear(adder.scratch);
        }
    }
    if (rv == APR_SUCCESS) {
        rv = xp_trace_counts_visit(&counts, reader, "digest", MAX_DIGESTS, add_groups, &adder);
    }
    aggregate->incomplete |= reader->indexes->is_incomplete;
    return rv;
}

static void add_samples(const json_t *hit, int64_t traces, void *context)
{
    adder_t *adder = context;
    const xp_trace_t *trace =
        xp_hit_body(hit, XP_DECODE_SAMPLES, adder->reader->zstd, adder->scratch);

    if (trace) {
        xp_merge_trace(adder->profile, trace, traces);
        adder->read++;
    } else {
        adder->reader->indexes->is_incomplete = true;
    }
    apr_pool_clear(adder->scratch);
}

apr_status_t xp_opensearch_merge(xp_profile_t *profile, xp_store_reader_t *handle,
                                 const xp_selection_t *selection)
{
    const xp_cluster_reader_t *reader = (xp_cluster_reader_t *)handle;
    adder_t adder = {.reader = reader, .profile = profile};
    xp_trace_counts_t counts;
    apr_status_t rv = xp_trace_counts_take(&counts, reader, selection);

    apr_pool_create(&adder.scratch, reader->pool);
    if (rv == APR_SUCCESS) {
        rv = xp_trace_counts_visit(&counts, reader, "body", MAX_PROFILES, add_samples, &adder);
    }
    xp_merge_note_sample(profile, adder.read, counts.counts[0] + counts.counts[1], reader->pool);
    if (reader->indexes->is_incomplete) {
        xp_profile_note(profile, "Incomplete: a part of the cluster could not be read.", 0);
    }
    return rv;
}
