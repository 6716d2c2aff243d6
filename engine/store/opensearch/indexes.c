/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/indexes.h"

#include <string.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/clock.h"
#include "engine/base/log.h"

#define DAY_LENGTH (sizeof "2026.03.31" - 1)
#define MAX_SEARCH_RETRIES 20

static const char *day_of(int64_t time, apr_pool_t *pool)
{
    apr_time_exp_t day;

    apr_time_exp_gmt(&day, apr_time_from_sec(time > 0 ? time : 0));
    return apr_psprintf(pool, "%04d.%02d.%02d", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
}

static const char *stem_of(const xp_cluster_address_t *address, const xp_index_kind_t *kind,
                           apr_pool_t *pool)
{
    return apr_psprintf(pool, "%s-%s-v%d", address->prefix, kind->name, kind->version);
}

static const char *pattern_of(const xp_cluster_t *cluster, const xp_index_kind_t *kind,
                              apr_pool_t *pool)
{
    return apr_psprintf(pool, "%s-%s-v*", cluster->address->prefix, kind->name);
}

const char *xp_index_name(const xp_cluster_address_t *address, const xp_index_kind_t *kind,
                          int64_t time, apr_pool_t *pool)
{
    return apr_pstrcat(pool, stem_of(address, kind, pool), "-", day_of(time, pool), NULL);
}

apr_status_t xp_indexes_prepare(xp_cluster_t *cluster, const xp_index_kind_t *kind,
                                apr_pool_t *pool)
{
    const char *stem = stem_of(cluster->address, kind, pool);
    json_t *template = kind->describe(pool);
    json_t *reply;

    /* With a refresh_interval of its own, an index that nobody searches stays fresh too. */
    json_object_update_missing(xp_json_at(template, "settings"),
                               xp_json_pack(pool, "{si ss ss}", "number_of_shards",
                                            cluster->address->shards, "auto_expand_replicas", "0-1",
                                            "refresh_interval", "1s"));
    json_t *body =
        xp_json_pack(pool, "{s[s+] sO}", "index_patterns", stem, "-*", "template", template);
    return xp_cluster_call(&reply, cluster, "PUT",
                           apr_pstrcat(pool, "/_index_template/", stem, NULL),
                           xp_json_dump(body, pool), pool);
}

apr_status_t xp_indexes_expire(xp_cluster_t *cluster, const xp_index_kind_t *kind, int64_t before,
                               apr_pool_t *pool)
{
    const char *first_kept = day_of(before, pool);
    json_t *listing;
    json_t *reply;
    apr_status_t rv = xp_cluster_call(
        &listing, cluster, "GET",
        apr_pstrcat(pool, "/_resolve/index/", pattern_of(cluster, kind, pool), NULL), NULL, pool);
    const json_t *indexes = xp_json_at(listing, "indices");

    for (size_t i = 0; i < json_array_size(indexes) && rv == APR_SUCCESS; i++) {
        const char *name = xp_json_string_at(json_array_get(indexes, i), "name");
        const char *dash = strrchr(name, '-');

        if (dash && strlen(dash + 1) == DAY_LENGTH &&
            strspn(dash + 1, "0123456789.") == DAY_LENGTH && strcmp(dash + 1, first_kept) < 0) {
            rv = xp_cluster_call(&reply, cluster, "DELETE", apr_pstrcat(pool, "/", name, NULL),
                                 NULL, pool);
            rv = rv == APR_ENOENT ? APR_SUCCESS : rv; /* Another server came first. */

            /* A snapshot or a block may hold an index, and new records must not wait for that. */
            if (rv == XP_CLUSTER_FAILED && !cluster->is_unreachable) {
                xp_log(XP_LOG_WARNING, 0, "the expired index %s is not deleted: %s", name,
                       xp_cluster_failure());
                rv = APR_SUCCESS;
            }
        }
    }
    return rv;
}

apr_status_t xp_indexes_search(json_t **reply, xp_cluster_t *cluster, const xp_index_kind_t *kind,
                               json_t *search, apr_pool_t *pool)
{
    const char *body = xp_json_dump(search, pool);
    const char *path = apr_psprintf(pool, "/%s/_search?allow_partial_search_results=false",
                                    pattern_of(cluster, kind, pool));
    apr_status_t rv = xp_cluster_call(reply, cluster, "POST", path, body, pool);

    /* The day's first index is searched before its shards have started, or an old one goes. */
    for (int tries = 0; tries < MAX_SEARCH_RETRIES && rv != APR_SUCCESS &&
                        xp_clock_now() + XP_NS_PER_SECOND < cluster->deadline_ns &&
                        (rv == APR_ENOENT || xp_json_number_at(*reply, "status") == 503);
         tries++) {
        apr_sleep(apr_time_from_msec(200));
        rv = xp_cluster_call(reply, cluster, "POST", path, body, pool);
    }
    return rv == APR_ENOENT ? XP_CLUSTER_FAILED : rv;
}

static int append(const char *bytes, size_t length, void *buffer)
{
    xp_buffer_append(buffer, bytes, length);
    return 0;
}

static void add_line(xp_buffer_t *bulk, json_t *line)
{
    bulk->failed |= json_dump_callback(line, append, bulk, JSON_COMPACT) != 0;
    xp_buffer_char(bulk, '\n');
    json_decref(line);
}

void xp_bulk_add(xp_buffer_t *bulk, const char *action, const char *index, const char *id,
                 json_t *document)
{
    add_line(bulk, json_pack("{s{ss so}}", action, "_index", index, "_id", xp_json_text(id)));
    add_line(bulk, document);
}

apr_status_t xp_bulk_send(uint64_t *refused, xp_cluster_t *cluster, const char *bulk,
                          bool is_awaited, apr_pool_t *pool)
{
    const char *path =
        apr_pstrcat(pool, "/_bulk?filter_path=errors,error,status,items.*.status,",
                    "items.*.error.reason&timeout=15s", is_awaited ? "&refresh=true" : "", NULL);
    uint64_t hopeless = 0;
    json_t *reply;
    apr_status_t rv = xp_cluster_call(&reply, cluster, "POST", path, bulk, pool);
    const json_t *items = xp_json_at(reply, "items");

    if (rv == APR_SUCCESS && json_array_size(items) == 0) {
        return xp_cluster_fail("%s does not answer as OpenSearch would",
                               cluster->address->nodes[cluster->node].url);
    }
    for (size_t i = 0; i < json_array_size(items) && rv == APR_SUCCESS; i++) {
        const json_t *item = json_object_iter_value(json_object_iter(json_array_get(items, i)));
        const char *reason = xp_json_string_at(item, "error.reason");
        int64_t status = xp_json_number_at(item, "status");

        /* A cluster that has no room for another index says 400 too, but it can be given some. */
        if (status == 400 && !strstr(reason, "shards") && !strstr(reason, "closed")) {
            if (hopeless++ == 0) {
                xp_log(XP_LOG_WARNING, 0, "OpenSearch refuses a record: %s", reason);
            }
        } else if (status / 100 != 2 && status != 409) {
            rv = xp_cluster_fail("OpenSearch does not take records at present: %s", reason);
        }
    }
    *refused += rv == APR_SUCCESS ? hopeless : 0;
    return rv;
}
