/* SPDX-License-Identifier: Apache-2.0 */
/*
 * OpenSearch sums up the steps and the endpoints. Statements, findings and stacks are lists inside
 * each trace, so those come from a smaller sample, through the code that every store shares.
 */
#include "engine/store/opensearch/traces.h"

#include <math.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/trace/totals/merge.h"

/* Of each stratum. */
enum {
    MAX_SUMMED = 50000, /* One bucket each at worst, and a search may make 65,535. */
    MAX_DIGESTS = 2500,
    MAX_PROFILES = 1500,
    MAX_ENDPOINTS = XP_AGGREGATE_MAX_STORED - 1, /* The rest make one more. */
};

static const char *stats_aggregations(apr_pool_t *pool)
{
    const char *members = "\"failed\":{\"sum\":{\"field\":\"failed\"}},"
                          "\"total\":{\"stats\":{\"field\":\"us_total\"}},"
                          "\"classes\":{\"histogram\":{\"field\":\"class\",\"interval\":1,"
                          "\"min_doc_count\":1}}";

    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        members = apr_psprintf(pool, "%s,\"%s\":{\"sum\":{\"field\":\"%s\"}}", members,
                               xp_layer_fields[layer], xp_layer_fields[layer]);
    }
    return members;
}

static int64_t scaled(const json_t *bucket, const char *name, const char *member, double factor)
{
    double amount = (double)xp_json_number_at(json_object_get(bucket, name), member) * factor;

    return amount > 0 ? llround(fmin(amount, 0x1p62)) : 0;
}

/** @param count how many traces the bucket stands for */
static xp_stats_t stats_of(const json_t *bucket, int64_t count, apr_pool_t *pool)
{
    const json_t *classes = xp_json_at(bucket, "classes.buckets");
    int64_t found = xp_json_number_at(bucket, "doc_count");
    double factor = found > 0 ? (double)count / (double)found : 0;
    xp_stats_t stats = {.count = count,
                        .errors = scaled(bucket, "failed", "value", factor),
                        .total_us = scaled(bucket, "total", "sum", factor),
                        .max_us = scaled(bucket, "total", "max", 1)};
    int64_t before = 0;

    for (int layer = 0; layer < XP_LAYER_COUNT; layer++) {
        stats.layer_us[layer] = scaled(bucket, xp_layer_fields[layer], "value", factor);
    }
    for (size_t i = 0; i < json_array_size(classes); i++) {
        int64_t part = xp_json_number_at(json_array_get(classes, i), "doc_count");

        xp_stats_add_class(&stats, (size_t)xp_json_number_at(json_array_get(classes, i), "key"),
                           xp_apportion(count, before, part, found), pool);
        xp_accumulate(&before, part);
    }
    return stats;
}

typedef void bucket_adder_t(xp_aggregate_t *aggregate, const json_t *bucket,
                            const xp_stats_t *stats);

static void add_step(xp_aggregate_t *aggregate, const json_t *bucket, const xp_stats_t *stats)
{
    xp_aggregate_add_step(aggregate, apr_time_sec(xp_json_number_at(bucket, "key")), stats);
}

static xp_example_t example_of(const json_t *bucket)
{
    const json_t *hit = xp_json_at(bucket, "example.hits.hits.0");
    xp_example_t example = {.cost_us = xp_json_number_at(hit, "sort.0"),
                            .start_us = xp_json_number_at(hit, "sort.1")};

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

/** @param sums the aggregation's result */
static apr_status_t sum_by(const json_t **sums, const stratum_t *stratum, const char *bucketing,
                           const char *more, bucket_adder_t *add)
{
    apr_pool_t *pool = stratum->pool;
    int64_t before = 0;
    json_t *reply;
    apr_status_t rv = xp_cluster_reader_search(
        &reply, stratum->reader, stratum->query,
        xp_json_parse(
            apr_psprintf(
                pool,
                "{\"size\":0,\"track_total_hits\":true,\"aggs\":{\"sums\":{%s,\"aggs\":{%s%s}}}}",
                bucketing, stats_aggregations(pool), more),
            pool),
        pool);
    const json_t *buckets = xp_json_at(reply, "aggregations.sums.buckets");
    int64_t found = xp_json_number_at(reply, "hits.total.value");
    int64_t whole = stratum->count > MAX_SUMMED ? stratum->count : found;

    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *bucket = json_array_get(buckets, i);
        int64_t part = xp_json_number_at(bucket, "doc_count");
        xp_stats_t stats = stats_of(bucket, xp_apportion(whole, before, part, found), pool);

        add(stratum->aggregate, bucket, &stats);
        xp_accumulate(&before, part);
    }
    *sums = xp_json_at(reply, "aggregations.sums");
    return rv;
}

static const char *all_but(const json_t *buckets, apr_pool_t *pool)
{
    apr_array_header_t *names = apr_array_make(pool, MAX_ENDPOINTS, sizeof(const char *));

    for (size_t i = 0; i < json_array_size(buckets); i++) {
        APR_ARRAY_PUSH(names, const char *) =
            xp_json_quote(xp_json_string_at(json_array_get(buckets, i), "key"), pool);
    }
    return apr_psprintf(
        pool,
        "\"filters\":{\"filters\":[{\"bool\":{\"must_not\":{\"terms\":{\"k_endpoint\":[%s]}}}}]}",
        apr_array_pstrcat(pool, names, ','));
}

static apr_status_t sum_stratum(const stratum_t *stratum)
{
    static const char example[] = ",\"example\":{\"top_hits\":{\"size\":1,\"sort\":["
                                  "{\"us_total\":\"desc\"},{\"start\":\"desc\"}]}}";
    const char *steps = apr_psprintf(
        stratum->pool,
        "\"histogram\":{\"field\":\"start\",\"min_doc_count\":1,\"interval\":%" APR_INT64_T_FMT "}",
        apr_time_from_sec(stratum->aggregate->step));
    const char *endpoints = apr_psprintf(
        stratum->pool,
        "\"terms\":{\"field\":\"endpoint\",\"size\":%d,\"order\":{\"total.sum\":\"desc\"}}",
        MAX_ENDPOINTS);
    const json_t *sums;
    apr_status_t rv = sum_by(&sums, stratum, steps, "", add_step);

    if (rv == APR_SUCCESS) {
        rv = sum_by(&sums, stratum, endpoints, example, add_endpoint);
    }
    if (rv == APR_SUCCESS && xp_json_number_at(sums, "sum_other_doc_count") > 0) {
        rv = sum_by(&sums, stratum, all_but(xp_json_at(sums, "buckets"), stratum->pool), example,
                    add_other);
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

static void add_groups(const json_t *hit, int64_t weight, void *context)
{
    adder_t *adder = context;
    const xp_digest_t *digest = xp_hit_digest(hit, adder->reader->zstd, adder->scratch);

    if (digest) {
        adder->aggregate->sampled |= weight != 1;
        xp_aggregate_add_groups(adder->aggregate, digest, weight);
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
    return rv == APR_SUCCESS
               ? xp_trace_counts_visit(&counts, reader, "digest", MAX_DIGESTS, add_groups, &adder)
               : rv;
}

static void add_samples(const json_t *hit, int64_t weight, void *context)
{
    adder_t *adder = context;
    const xp_trace_t *trace =
        xp_hit_body(hit, XP_DECODE_SAMPLES, adder->reader->zstd, adder->scratch);

    if (trace) {
        xp_merge_trace(adder->profile, trace, weight);
        adder->read++;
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
    return rv;
}
