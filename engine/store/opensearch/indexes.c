/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/indexes.h"

#include <string.h>

#include <apr_escape.h>
#include <apr_strings.h>
#include <apr_tables.h>
#include <apr_time.h>

#include "engine/base/clock.h"
#include "engine/base/log.h"

#define DAY_LENGTH (sizeof "2026.03.31" - 1)

/* OpenSearch refuses a request line of more than 4 KiB. */
#define MAX_NAMES_LENGTH 3500

/* The shards of a new index take a moment to start. A search waits for them this often. */
#define RETRY_INTERVAL apr_time_from_msec(200)
#define RETRIES_AFTER_FAILURE 20
#define RETRIES_AFTER_INCOMPLETE 5

/* The last second of the year 9999. Later days would not sort as text. */
#define LAST_TIME INT64_C(253402300799)

static const char *day_of(int64_t time, apr_pool_t *pool)
{
    apr_time_exp_t day;

    apr_time_exp_gmt(&day, apr_time_from_sec(time < 0 ? 0 : time < LAST_TIME ? time : LAST_TIME));
    return apr_psprintf(pool, "%04d.%02d.%02d", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
}

/** @return NULL if the name does not end in a day, as when an operator restored the index */
static const char *day_in(const char *name)
{
    const char *dash = strrchr(name, '-');

    return dash && strlen(dash + 1) == DAY_LENGTH && strspn(dash + 1, "0123456789.") == DAY_LENGTH
               ? dash + 1
               : NULL;
}

const char *xp_index_name(const xp_cluster_address_t *address, const xp_index_kind_t *kind,
                          int64_t time, apr_pool_t *pool)
{
    return apr_psprintf(pool, "%s-%s-v%d-%s", address->prefix, kind->name, kind->version,
                        day_of(time, pool));
}

const char *xp_index_pattern(const xp_cluster_address_t *address, const xp_index_kind_t *kind,
                             apr_pool_t *pool)
{
    return apr_psprintf(pool, "%s-%s-v*", address->prefix, kind->name);
}

/** @param indexes an array of objects with a "name" */
static apr_status_t list(const json_t **indexes, xp_cluster_t *cluster, const xp_index_kind_t *kind,
                         apr_pool_t *pool)
{
    const char *path =
        apr_pstrcat(pool, "/_resolve/index/", xp_index_pattern(cluster->address, kind, pool), NULL);
    json_t *reply;
    apr_status_t rv = xp_cluster_call(&reply, cluster, "GET", path, NULL, pool);

    *indexes = xp_json_at(reply, "indices");
    return rv == APR_ENOENT ? XP_CLUSTER_FAILED : rv;
}

apr_status_t xp_indexes_expire(xp_cluster_t *cluster, const xp_index_kind_t *kind, int64_t before,
                               apr_pool_t *pool)
{
    const char *first_kept = day_of(before, pool);
    const json_t *indexes;
    json_t *reply;
    apr_status_t rv = list(&indexes, cluster, kind, pool);

    for (size_t i = 0; i < json_array_size(indexes) && rv == APR_SUCCESS; i++) {
        const char *name = xp_json_string_at(json_array_get(indexes, i), "name");
        const char *day = day_in(name);

        if (day && strcmp(day, first_kept) < 0) {
            rv = xp_cluster_call(&reply, cluster, "DELETE", apr_pstrcat(pool, "/", name, NULL),
                                 NULL, pool);
            rv = rv == APR_ENOENT ? APR_SUCCESS : rv; /* Another server came first. */

            /* A snapshot or a block may hold an index, and the others must not wait for that. */
            if (rv == XP_CLUSTER_FAILED && !cluster->is_unreachable) {
                xp_log(XP_LOG_WARNING, 0, "the expired index %s is not deleted: %s", name,
                       xp_cluster_failure());
                rv = APR_SUCCESS;
            }
        }
    }
    return rv;
}

apr_status_t xp_indexes_choose(xp_index_set_t *indexes, xp_cluster_t *cluster,
                               const xp_index_kind_t *kind, int64_t first, int64_t last,
                               apr_pool_t *pool)
{
    apr_array_header_t *names = apr_array_make(pool, 8, sizeof(const char *));
    const char *first_day = day_of(first, pool);
    const char *last_day = day_of(last, pool);
    const json_t *existing;
    apr_status_t rv = list(&existing, cluster, kind, pool);

    for (size_t i = 0; i < json_array_size(existing); i++) {
        const char *name = xp_json_string_at(json_array_get(existing, i), "name");
        const char *day = day_in(name);

        if (!day || (strcmp(day, first_day) >= 0 && strcmp(day, last_day) <= 0)) {
            APR_ARRAY_PUSH(names, const char *) = apr_pescape_urlencoded(pool, name);
        }
    }
    indexes->names = apr_array_pstrcat(pool, names, ',');
    if (strlen(indexes->names) > MAX_NAMES_LENGTH) {
        indexes->names = xp_index_pattern(cluster->address, kind, pool);
    }
    return rv;
}

static bool lacks_shards(const json_t *reply)
{
    return xp_json_number_at(reply, "_shards.successful") <
               xp_json_number_at(reply, "_shards.total") ||
           json_is_true(xp_json_at(reply, "timed_out"));
}

/** How often a search with this outcome is worth repeating. */
static int retries_for(apr_status_t rv, const json_t *reply, const xp_index_set_t *indexes)
{
    if (rv == APR_SUCCESS) {
        return lacks_shards(reply) && !indexes->is_incomplete ? RETRIES_AFTER_INCOMPLETE : 0;
    }
    /* 404 is for an index that was deleted during the search. */
    return rv == APR_ENOENT || xp_json_number_at(reply, "status") == XP_STATUS_UNAVAILABLE
               ? RETRIES_AFTER_FAILURE
               : 0;
}

apr_status_t xp_indexes_search(json_t **reply, xp_cluster_t *cluster, xp_index_set_t *indexes,
                               const json_t *search, apr_pool_t *pool)
{
    *reply = NULL;
    if (!indexes->names[0]) {
        return APR_SUCCESS;
    }
    const char *body = xp_json_dump(search, pool);
    const char *path =
        apr_psprintf(pool, "/%s/_search?ignore_unavailable=true&allow_partial_search_results=%s",
                     indexes->names, indexes->may_be_incomplete ? "true" : "false");
    apr_status_t rv = xp_cluster_call(reply, cluster, "POST", path, body, pool);

    for (int tries = 0; tries < retries_for(rv, *reply, indexes) &&
                        xp_clock_now() + XP_NS_PER_SECOND < cluster->deadline_ns;
         tries++) {
        apr_sleep(RETRY_INTERVAL);
        rv = xp_cluster_call(reply, cluster, "POST", path, body, pool);
    }
    indexes->is_incomplete |= rv == APR_SUCCESS && lacks_shards(*reply);
    return rv == APR_ENOENT ? XP_CLUSTER_FAILED : rv;
}
