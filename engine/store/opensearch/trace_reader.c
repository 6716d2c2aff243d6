/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/traces.h"

#include <stdlib.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/clock.h"
#include "engine/store/opensearch/outbox.h"

#define MAX_PAGE 512

static apr_status_t open_reader(xp_store_reader_t **handle, const xp_store_config_t *config,
                                uint64_t deadline_ns, apr_pool_t *pool)
{
    xp_cluster_reader_t *reader = apr_palloc(pool, sizeof *reader);

    *reader = (xp_cluster_reader_t){
        .cluster = xp_cluster_create(config->cluster, pool),
        .indexes = apr_pcalloc(pool, sizeof(xp_index_set_t)),
        .state_dir = config->state_dir,
        .outage = xp_outbox_outage(
            xp_outbox_path(config->state_dir, xp_trace_index_kind.name, pool), pool),
        .oldest_us = xp_clock_wall_us() - config->max_age_us,
        .sites = config->sites,
        .zstd = xp_zstd_create(pool),
        .pool = pool,
    };
    reader->cluster->deadline_ns = deadline_ns;
    *handle = (xp_store_reader_t *)reader;
    return APR_SUCCESS;
}

apr_status_t xp_cluster_reader_select(const xp_cluster_reader_t *reader,
                                      const xp_selection_t *selection)
{
    int64_t after_us =
        selection->after_us > reader->oldest_us ? selection->after_us : reader->oldest_us;

    *reader->indexes = (xp_index_set_t){.names = "", .may_be_incomplete = true};
    if (reader->outage) {
        return xp_cluster_fail("%s", reader->outage);
    }
    return xp_indexes_choose(reader->indexes, reader->cluster, &xp_trace_index_kind,
                             apr_time_sec(after_us), apr_time_sec(selection->before_us - 1),
                             reader->pool);
}

apr_status_t xp_cluster_reader_search(json_t **reply, const xp_cluster_reader_t *reader,
                                      json_t *query, json_t *body, apr_pool_t *pool)
{
    if (reader->sites) {
        query = xp_json_pack(pool, "{s{s[OO]}}", "bool", "filter",
                             xp_filter_query(reader->sites, pool), query);
    }
    json_object_set(body, "query", query);
    return xp_indexes_search(reply, reader->cluster, reader->indexes, body, pool);
}

xp_digest_t *xp_cluster_reader_digest(const xp_cluster_reader_t *reader, const json_t *hit,
                                      apr_pool_t *pool)
{
    xp_digest_t *digest = xp_hit_digest(hit, reader->zstd, pool);

    reader->indexes->is_incomplete |= !digest;
    return digest;
}

static json_t *within(const xp_cluster_reader_t *reader, json_t *query, int64_t after_us,
                      int64_t before_us)
{
    after_us = after_us > reader->oldest_us ? after_us : reader->oldest_us;
    return xp_json_pack(reader->pool, "{s{s[OO]}}", "bool", "filter",
                        xp_query_range("start", after_us, before_us, reader->pool), query);
}

static json_t *origin_query(int64_t origin, apr_pool_t *pool)
{
    if (origin == XP_ANY_ORIGIN) {
        return xp_json_pack(pool, "{s{}}", "match_all");
    }
    json_t *named = xp_query_term("k_origin", xp_origin_name(origin), pool);

    return origin == XP_ORIGIN_HTTP ? xp_query_or_missing(named, "k_origin", pool) : named;
}

json_t *xp_selection_query(const xp_cluster_reader_t *reader, const xp_selection_t *selection)
{
    json_t *query = xp_json_pack(reader->pool, "{s{s[OO]}}", "bool", "filter",
                                 origin_query(selection->origin, reader->pool),
                                 xp_filter_query(selection->filter, reader->pool));

    return within(reader, query, selection->after_us, selection->before_us);
}

static apr_status_t load_into(xp_trace_t **trace, const xp_cluster_reader_t *reader,
                              const xp_trace_id_t *id, apr_pool_t *pool)
{
    char text[XP_TRACE_ID_TEXT_SIZE];
    json_t *reply;

    xp_trace_id_format(text, id);
    apr_status_t rv = xp_cluster_reader_search(
        &reply, reader, within(reader, xp_query_term("_id", text, pool), 0, XP_NO_END_US),
        xp_json_pack(pool, "{si s[s]}", "size", 1, "stored_fields", "body"), pool);
    const json_t *hit = xp_json_at(reply, "hits.hits.0");

    if (rv != APR_SUCCESS) {
        return rv;
    }
    if (!hit) {
        return reader->indexes->is_incomplete
                   ? xp_cluster_fail("that trace was not found, but some shards do not answer")
                   : APR_ENOENT;
    }
    *trace = xp_hit_body(hit, XP_DECODE_ALL, reader->zstd, pool);
    return *trace ? APR_SUCCESS : xp_cluster_fail("the cluster's copy of that trace is damaged");
}

static apr_status_t load(xp_trace_t **trace, xp_store_reader_t *handle, const xp_trace_id_t *id)
{
    const xp_cluster_reader_t *reader = (xp_cluster_reader_t *)handle;
    apr_status_t rv =
        xp_cluster_reader_select(reader, &(xp_selection_t){.before_us = XP_NO_END_US});

    return rv == APR_SUCCESS ? load_into(trace, reader, id, reader->pool) : rv;
}

typedef struct {
    xp_subject_t subject;
    const xp_cluster_reader_t *reader;
    const json_t *hit;
    const xp_digest_t *digest;
    bool wants_bodies; /* Once a visitor has asked for one, later pages bring them along. */
    apr_pool_t *pool;
} visit_t;

static const apr_array_header_t *groups_of(xp_subject_t *subject)
{
    return ((visit_t *)subject)->digest->groups;
}

static const xp_trace_t *trace_of(xp_subject_t *subject)
{
    visit_t *visit = (visit_t *)subject;
    xp_trace_t *trace = NULL;

    visit->wants_bodies = true;
    if (xp_json_at(visit->hit, "fields.body")) {
        return xp_hit_body(visit->hit, XP_DECODE_ALL, visit->reader->zstd, visit->pool);
    }
    (void)load_into(&trace, visit->reader, &subject->summary->id, visit->pool);
    return trace;
}

/** A damaged hit is passed over. @return false to stop before this one */
static bool visit_digest(visit_t *visit, const xp_scan_t *scan, const xp_digest_t *digest)
{
    visit->digest = digest;
    visit->subject = (xp_subject_t){digest ? &digest->summary : NULL, groups_of, trace_of};
    return !digest || scan->visit(&visit->subject, scan->context);
}

/** @return APR_INCOMPLETE if the next page is wanted */
static apr_status_t scan_page(visit_t *visit, xp_scan_t *scan, json_t *query)
{
    size_t size = scan->wanted > 0 && scan->wanted < MAX_PAGE ? scan->wanted + 1 : MAX_PAGE;
    bool has_bodies = visit->wants_bodies;
    json_t *reply;
    apr_status_t rv = xp_cluster_reader_search(
        &reply, visit->reader, query,
        xp_json_pack(visit->pool, "{si sb s[{ss}{ss}] s[ss*] s[II]}", "size", (int)size,
                     "track_total_hits", false, "sort", scan->by_duration ? "k_duration" : "start",
                     "desc", "lot", "desc", "stored_fields", "digest", has_bodies ? "body" : NULL,
                     "search_after", (json_int_t)scan->cursor.value,
                     (json_int_t)scan->cursor.tie_breaker),
        visit->pool);
    const json_t *hits = xp_json_at(reply, "hits.hits");

    for (size_t i = 0; rv == APR_SUCCESS && i < json_array_size(hits); i++) {
        visit->hit = json_array_get(hits, i);
        if (!visit_digest(visit, scan,
                          xp_cluster_reader_digest(visit->reader, visit->hit, visit->pool))) {
            return APR_SUCCESS;
        }
        scan->cursor = (xp_cursor_t){xp_json_number_at(visit->hit, "sort.0"),
                                     xp_json_number_at(visit->hit, "sort.1"), true};
        if (visit->wants_bodies != has_bodies) {
            return APR_INCOMPLETE;
        }
    }
    if (rv == APR_SUCCESS && json_array_size(hits) < size) {
        scan->cursor.is_set = false;
        return APR_SUCCESS;
    }
    return rv == APR_SUCCESS ? APR_INCOMPLETE : rv;
}

typedef struct {
    const xp_cluster_reader_t *reader;
    apr_array_header_t *digests;
} sample_t;

static void keep_digest(const json_t *hit, int64_t traces, void *context)
{
    sample_t *sample = context;
    xp_digest_t *digest = xp_cluster_reader_digest(sample->reader, hit, sample->reader->pool);

    (void)traces;
    if (digest) {
        APR_ARRAY_PUSH(sample->digests, xp_digest_t *) = digest;
    }
}

static int newest_first(const void *left, const void *right)
{
    int64_t a = (*(xp_digest_t *const *)left)->summary.start_us;
    int64_t b = (*(xp_digest_t *const *)right)->summary.start_us;

    return (a < b) - (a > b);
}

static apr_status_t scan_sample(visit_t *visit, xp_scan_t *scan)
{
    const xp_cluster_reader_t *reader = visit->reader;
    sample_t sample = {reader, apr_array_make(reader->pool, 1024, sizeof(xp_digest_t *))};
    xp_trace_counts_t counts;
    apr_status_t rv = xp_trace_counts_take(&counts, reader, &scan->selection);

    if (rv == APR_SUCCESS) {
        rv = xp_trace_counts_visit(&counts, reader, "digest", (int64_t)scan->wanted, keep_digest,
                                   &sample);
    }
    qsort(sample.digests->elts, (size_t)sample.digests->nelts, sizeof(xp_digest_t *), newest_first);
    for (int i = 0; i < sample.digests->nelts &&
                    visit_digest(visit, scan, APR_ARRAY_IDX(sample.digests, i, xp_digest_t *));
         i++) {
    }
    scan->passed_over =
        xp_clamp(counts.counts[0] + counts.counts[1] - sample.digests->nelts, INT64_MAX);
    scan->incomplete = reader->indexes->is_incomplete;
    return rv;
}

static apr_status_t scan_traces(xp_store_reader_t *handle, xp_scan_t *scan)
{
    const xp_cluster_reader_t *reader = (xp_cluster_reader_t *)handle;
    json_t *query = xp_selection_query(reader, &scan->selection);
    visit_t visit = {.reader = reader};
    apr_status_t rv;

    apr_pool_create(&visit.pool, reader->pool);
    if (scan->may_sample) {
        return scan_sample(&visit, scan);
    }
    scan->cursor = scan->cursor.is_set ? scan->cursor : (xp_cursor_t){XP_NO_END_US, 0, true};
    rv = xp_cluster_reader_select(reader, &scan->selection);
    if (rv != APR_SUCCESS) {
        return rv;
    }
    do {
        rv = scan_page(&visit, scan, query);
        apr_pool_clear(visit.pool);
    } while (rv == APR_INCOMPLETE);
    scan->incomplete = reader->indexes->is_incomplete;
    return rv;
}

static uint64_t disk_bytes(const xp_store_config_t *config, apr_pool_t *scratch)
{
    return xp_outbox_bytes(xp_outbox_list(
        xp_outbox_path(config->state_dir, xp_trace_index_kind.name, scratch), scratch));
}

/** The cluster looks after its own files. */
static void check(xp_store_writer_t *writer)
{
    (void)writer;
}

const xp_store_t xp_opensearch_store = {
    .name = "opensearch",
    .open_writer = xp_opensearch_open_writer,
    .add = xp_opensearch_add,
    .commit = xp_opensearch_commit,
    .check = check,
    .problem = xp_opensearch_problem,
    .open_reader = open_reader,
    .scan = scan_traces,
    .load = load,
    .aggregate = xp_opensearch_aggregate,
    .merge = xp_opensearch_merge,
    .settle = xp_opensearch_settle,
    .erase_remotely = xp_opensearch_erase,
    .disk_bytes = disk_bytes,
};
