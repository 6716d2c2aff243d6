/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Counts the selected traces exactly, and takes a sample of bounded size for everything else. The
 * cost of a reply then does not grow with the fleet.
 */
#include "engine/store/opensearch/traces.h"

#include <math.h>

#include <apr_strings.h>

/* OpenSearch's default limit on one page. */
#define MAX_HITS 10000

apr_status_t xp_trace_counts_take(xp_trace_counts_t *counts, const xp_cluster_reader_t *reader,
                                  const xp_selection_t *selection)
{
    apr_status_t rv = xp_cluster_reader_select(reader, selection);

    *counts = (xp_trace_counts_t){xp_selection_query(reader, selection), {0}};

    /* Counting all and the notable few is quicker than counting each kind. */
    for (int stratum = 0; stratum < XP_STRATA && rv == APR_SUCCESS; stratum++) {
        json_t *reply;

        rv = xp_cluster_reader_search(
            &reply, reader,
            stratum ? xp_trace_counts_sample(counts, 1, 1, reader->pool) : counts->query,
            xp_json_pack(reader->pool, "{si sb}", "size", 0, "track_total_hits", true),
            reader->pool);
        counts->counts[stratum] = xp_clamp(xp_json_number_at(reply, "hits.total.value"), INT64_MAX);
    }
    counts->counts[0] = xp_clamp(counts->counts[0] - counts->counts[1], INT64_MAX);
    return rv;
}

json_t *xp_trace_counts_sample(const xp_trace_counts_t *counts, int stratum, int64_t most,
                               apr_pool_t *pool)
{
    int64_t count = counts->counts[stratum];
    json_t *share =
        count > most
            ? xp_query_range(
                  "lot", 0, (int64_t)ldexp((double)most / (double)count, XP_TIE_BREAKER_BITS), pool)
            : NULL;

    return xp_json_pack(pool, "{s{s[O {s{sb}} O*]}}", "bool", "filter", counts->query, "term",
                        "notable", stratum, share);
}

int64_t xp_apportion(int64_t whole, int64_t before, int64_t part, int64_t parts)
{
    __int128 end = (__int128)before + part;

    return parts > 0 && before >= 0 && part >= 0 && end <= parts
               ? (int64_t)(whole * end / parts - (__int128)whole * before / parts)
               : 0;
}

apr_status_t xp_trace_counts_visit(const xp_trace_counts_t *counts,
                                   const xp_cluster_reader_t *reader, const char *stored_field,
                                   int64_t most, xp_hit_visitor_t *visit, void *context)
{
    apr_status_t rv = APR_SUCCESS;
    apr_pool_t *pool;

    apr_pool_create(&pool, reader->pool);
    for (int stratum = 0; stratum < XP_STRATA && rv == APR_SUCCESS; stratum++) {
        int64_t count = counts->counts[stratum];
        json_t *reply = NULL;

        if (count > 0) {
            rv = xp_cluster_reader_search(
                &reply, reader, xp_trace_counts_sample(counts, stratum, most, pool),
                xp_json_pack(pool, "{si sb s[s]}", "size", (int)xp_clamp(2 * most, MAX_HITS),
                             "track_total_hits", false, "stored_fields", stored_field),
                pool);
        }
        const json_t *hits = xp_json_at(reply, "hits.hits");
        int64_t found = (int64_t)json_array_size(hits);

        for (int64_t i = 0; i < found; i++) {
            /* Traces that arrived since the count add to a stratum that is read whole. */
            visit(json_array_get(hits, (size_t)i),
                  count > most ? xp_apportion(count, i, 1, found) : 1, context);
        }
        apr_pool_clear(pool);
    }
    apr_pool_destroy(pool);
    return rv;
}
