/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/records/fleet.h"

#include <apr_escape.h>
#include <apr_strings.h>

#include "engine/store/opensearch/templates.h"
#include "engine/watch/records/view.h"

#define MAX_LISTED 2000
#define MAX_EXPIRED_AT_ONCE 200
#define DETAILS_PREFIX "details-"

enum {
    STATUS_NOT_FOUND = 404,
    STATUS_CONFLICT = 409,
};

/* The rest of a document is one string, so its members never meet a mapping. */
static json_t *describe(apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{si} s{sb s{s{ss} s{ss}}}}", "settings", "number_of_shards", 1,
                        "mappings", "dynamic", false, "properties", "updated", "type", "long",
                        "expires", "type", "date");
}

static const xp_index_kind_t KIND = {"watch", 1, describe, NULL};

static const char *index_name(const xp_cluster_t *cluster, apr_pool_t *pool)
{
    return apr_pstrcat(pool, cluster->address->prefix, "-watch-v1-all", NULL);
}

apr_status_t xp_fleet_prepare(xp_cluster_t *cluster, apr_pool_t *pool)
{
    apr_status_t rv = xp_template_put(cluster, &KIND, pool);

    return rv == APR_SUCCESS ? xp_template_create_index(cluster, index_name(cluster, pool), pool)
                             : rv;
}

static apr_status_t search(const json_t **hits, xp_cluster_t *cluster, const json_t *body,
                           apr_pool_t *pool)
{
    xp_index_set_t indexes = {.names = xp_index_pattern(cluster->address, &KIND, pool)};
    json_t *reply;
    apr_status_t rv = xp_indexes_search(&reply, cluster, &indexes, body, pool);

    *hits = xp_json_at(reply, "hits.hits");
    return rv;
}

/* Each change is searchable when this returns, so the next server to look finds it. */
static apr_status_t change(xp_cluster_t *cluster, const char *method, const char *action,
                           const char *id, const json_t *document, apr_pool_t *pool)
{
    const char *path =
        apr_psprintf(pool, "/%s/%s/%s?timeout=3s&refresh=true", index_name(cluster, pool), action,
                     apr_pescape_path_segment(pool, id));
    json_t *reply;

    return xp_cluster_call(&reply, cluster, method, path,
                           document != NULL ? xp_json_dump(document, pool) : NULL, pool);
}

apr_status_t xp_fleet_list(json_t **records, xp_cluster_t *cluster, apr_pool_t *pool)
{
    const json_t *hits;
    apr_status_t rv = search(&hits, cluster,
                             xp_json_pack(pool, "{si s{s{ss}} s[{s{ss ss}}]}", "size", MAX_LISTED,
                                          "query", "exists", "field", "updated", "sort", "updated",
                                          "order", "desc", "unmapped_type", "long"),
                             pool);

    *records = xp_json_keep(json_array(), pool);
    for (size_t i = 0; i < json_array_size(hits); i++) {
        json_array_append_new(
            *records,
            json_loads(xp_json_string_at(json_array_get(hits, i), "_source.record"), 0, NULL));
    }
    return rv;
}

static json_int_t expiry_ms(const json_t *record)
{
    return xp_record_time(record, "expires") / 1000;
}

apr_status_t xp_fleet_put(xp_cluster_t *cluster, const json_t *record, bool must_be_new,
                          apr_pool_t *pool)
{
    json_t *shared = xp_json_keep(json_copy((json_t *)record), pool);

    json_object_del(shared, "own");

    apr_status_t rv =
        change(cluster, "PUT", must_be_new ? "_create" : "_doc", xp_json_string_at(record, "id"),
               xp_json_pack(pool, "{sI sI ss}", "updated",
                            (json_int_t)xp_json_number_at(record, "updated"), "expires",
                            expiry_ms(record), "record", xp_json_dump(shared, pool)),
               pool);
    return rv != APR_SUCCESS && cluster->status == STATUS_CONFLICT ? APR_EEXIST : rv;
}

static const char *details_id(const char *id, apr_pool_t *pool)
{
    return apr_pstrcat(pool, DETAILS_PREFIX, id, NULL);
}

apr_status_t xp_fleet_put_details(xp_cluster_t *cluster, const json_t *record, xp_bytes_t details,
                                  apr_pool_t *pool)
{
    return change(cluster, "PUT", "_doc", details_id(xp_json_string_at(record, "id"), pool),
                  xp_json_pack(pool, "{sI so}", "expires", expiry_ms(record), "details",
                               xp_json_base64(details.data, details.length)),
                  pool);
}

apr_status_t xp_fleet_get_details(xp_bytes_t *details, xp_cluster_t *cluster, const char *id,
                                  apr_pool_t *pool)
{
    const json_t *hits;
    apr_status_t rv = search(
        &hits, cluster,
        xp_json_pack(pool, "{sO}", "query", xp_query_term("_id", details_id(id, pool), pool)),
        pool);

    details->data = xp_json_unbase64(&details->length, xp_json_at(hits, "0._source.details"), pool);
    return rv == APR_SUCCESS && details->length == 0 ? APR_ENOENT : rv;
}

static apr_status_t delete_document(xp_cluster_t *cluster, const char *id, apr_pool_t *pool)
{
    apr_status_t rv = change(cluster, "DELETE", "_doc", id, NULL, pool);

    return cluster->status == STATUS_NOT_FOUND ? APR_SUCCESS : rv;
}

apr_status_t xp_fleet_delete(xp_cluster_t *cluster, const char *id, apr_pool_t *pool)
{
    apr_status_t rv = delete_document(cluster, details_id(id, pool), pool);

    return rv == APR_SUCCESS ? delete_document(cluster, id, pool) : rv;
}

apr_status_t xp_fleet_expire(xp_cluster_t *cluster, apr_pool_t *pool)
{
    const json_t *hits;
    apr_status_t rv =
        search(&hits, cluster,
               xp_json_pack(pool, "{si sb s{s{s{ss}}}}", "size", MAX_EXPIRED_AT_ONCE, "_source",
                            false, "query", "range", "expires", "lt", "now"),
               pool);

    for (size_t i = 0; rv == APR_SUCCESS && i < json_array_size(hits); i++) {
        rv = delete_document(cluster, xp_json_string_at(json_array_get(hits, i), "_id"), pool);
    }
    return rv;
}
