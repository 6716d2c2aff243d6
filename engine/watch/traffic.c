/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/traffic.h"

#include <string.h>

#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "engine/trace/totals/aggregate.h"

#define LIMIT (XP_MAX_LABELLED_ENDPOINTS + XP_MAX_LABELLED_SITES)

typedef struct {
    uint64_t key;
    char vhost[256];
    char endpoint[256];
    int64_t failures;
    int64_t sum_us;
    int64_t buckets[XP_TRAFFIC_BUCKETS];
} counts_t;

void xp_endpoint_traffic_init(xp_table_t *traffic, apr_pool_t *pool)
{
    xp_table_init(traffic, sizeof(counts_t), LIMIT + 1, NULL, pool);
}

static counts_t *find(xp_table_t *traffic, const char *vhost, const char *endpoint, int limit)
{
    counts_t names;

    /* By the names as they are cut, since two series may not have the same labels. */
    xp_text_copy(names.vhost, sizeof names.vhost, vhost, strlen(vhost));
    xp_text_copy(names.endpoint, sizeof names.endpoint, endpoint, strlen(endpoint));

    uint64_t key = xp_hash_text(names.endpoint, xp_hash_text(names.vhost, 0));
    counts_t *counts = xp_table_find(traffic, key);

    if (counts == NULL && xp_table_count(traffic) < limit &&
        (counts = xp_table_add(traffic, key)) != NULL) {
        memcpy(counts->vhost, names.vhost, strlen(names.vhost));
        memcpy(counts->endpoint, names.endpoint, strlen(names.endpoint));
    }
    return counts;
}

void xp_endpoint_traffic_add(xp_table_t *traffic, const xp_summary_t *summary)
{
    if (!summary->has_php || summary->origin != XP_ORIGIN_HTTP || summary->stream) {
        return;
    }
    /* A scanner's misses do not use up the labels. */
    counts_t *counts = find(traffic, summary->vhost, summary->endpoint,
                            summary->status / 100 == 4 ? 0 : XP_MAX_LABELLED_ENDPOINTS);
    int64_t weight = xp_summary_weight(summary);
    int bucket = 0;

    counts = counts != NULL ? counts : find(traffic, summary->vhost, XP_OTHER_ENDPOINTS, LIMIT);
    counts = counts ? counts : find(traffic, XP_OTHER_ENDPOINTS, XP_OTHER_ENDPOINTS, LIMIT + 1);
    while (bucket < XP_TRAFFIC_BUCKETS - 1 &&
           (uint64_t)summary->duration_us > xp_traffic_bounds_us[bucket]) {
        bucket++;
    }
    if (counts != NULL) {
        xp_accumulate(&counts->buckets[bucket], weight);
        xp_accumulate(&counts->sum_us, xp_weigh(summary->duration_us, weight));
        xp_accumulate(&counts->failures, xp_summary_failed(summary) ? weight : 0);
    }
}

json_t *xp_endpoint_traffic_json(const xp_table_t *traffic)
{
    json_t *rows = json_array();

    for (int i = 0; i < xp_table_count(traffic); i++) {
        const counts_t *counts = xp_table_at(traffic, i);
        json_t *buckets = json_array();

        for (int bucket = 0; bucket < XP_TRAFFIC_BUCKETS; bucket++) {
            json_array_append_new(buckets, json_integer(counts->buckets[bucket]));
        }
        json_array_append_new(rows,
                              json_pack("{ss ss sI sI so}", "vhost", counts->vhost, "endpoint",
                                        counts->endpoint, "failures", (json_int_t)counts->failures,
                                        "sum_us", (json_int_t)counts->sum_us, "buckets", buckets));
    }
    return rows;
}
