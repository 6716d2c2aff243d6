/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/templates.h"

#include <string.h>

#include <apr_escape.h>
#include <apr_strings.h>

/*
 * Only the matching template with the highest priority applies, and two that overlap may not have
 * the same one. This is far above what a cluster's own template for "*" is likely to have.
 */
#define PRIORITY INT64_C(9200000000)

#define MAX_ZONES 8

/** An outbox may still hold documents for the indexes of earlier versions, so those match too. */
static json_t *patterns_of(const char *stem, int version)
{
    json_t *patterns = json_array();

    for (int earlier = 1; earlier <= version; earlier++) {
        json_array_append_new(patterns, json_sprintf("%s%d-*", stem, earlier));
    }
    return patterns;
}

bool xp_is_about_zones(const char *reason)
{
    return strstr(reason, "awareness attributes") != NULL;
}

/**
 * Two copies of an index are enough, but a cluster that balances replicas across zones insists on a
 * copy for each zone. Asking how many it has would need another right, so try each number.
 * @param settings the index settings inside the body
 */
static apr_status_t put_with_copies(json_t **reply, xp_cluster_t *cluster, const char *path,
                                    const json_t *body, json_t *settings, apr_pool_t *pool)
{
    for (int copies = 2;; copies++) {
        json_object_set_new(settings, "auto_expand_replicas", json_sprintf("0-%d", copies - 1));
        apr_status_t rv =
            xp_cluster_call(reply, cluster, "PUT", path, xp_json_dump(body, pool), pool);

        if (rv != XP_CLUSTER_FAILED || copies == MAX_ZONES ||
            !xp_is_about_zones(xp_json_string_at(*reply, "error.reason"))) {
            return rv;
        }
    }
}

apr_status_t xp_template_put(xp_cluster_t *cluster, const xp_index_kind_t *kind, apr_pool_t *pool)
{
    const char *stem = apr_psprintf(pool, "%s-%s-v", cluster->address->prefix, kind->name);
    const char *path = apr_psprintf(pool, "/_index_template/%s%d", stem, kind->version);
    json_t *template = kind->describe(pool);
    json_t *settings = xp_json_at(template, "settings");
    json_t *body =
        xp_json_pack(pool, "{so sI sO}", "index_patterns", patterns_of(stem, kind->version),
                     "priority", (json_int_t)(PRIORITY + kind->version), "template", template);
    json_t *reply;

    /* With a refresh_interval of its own, an index that nobody searches stays fresh too. */
    json_object_update_missing(settings,
                               xp_json_pack(pool, "{si ss}", "number_of_shards",
                                            cluster->address->shards, "refresh_interval", "1s"));

    return put_with_copies(&reply, cluster, path, body, settings, pool);
}

apr_status_t xp_template_create_index(xp_cluster_t *cluster, const char *name, apr_pool_t *pool)
{
    const char *path =
        apr_psprintf(pool, "/%s?wait_for_active_shards=0", apr_pescape_path_segment(pool, name));
    json_t *body = xp_json_pack(pool, "{s{}}", "settings");
    json_t *reply;
    apr_status_t rv =
        put_with_copies(&reply, cluster, path, body, xp_json_at(body, "settings"), pool);

    /* Another server may have come first. */
    return strcmp(xp_json_string_at(reply, "error.type"), "resource_already_exists_exception") == 0
               ? APR_SUCCESS
               : rv;
}

apr_status_t xp_template_find_mismatch(const char **name, xp_cluster_t *cluster,
                                       const xp_index_kind_t *kind, apr_pool_t *pool)
{
    const char *field = apr_pstrcat(pool, "mappings.properties.", kind->stored_field, NULL);

    /* The uuid keeps an index in the reply even if it lacks the field. */
    const char *path = apr_psprintf(pool, "/%s?filter_path=error,*.settings.index.uuid,*.%s",
                                    xp_index_pattern(cluster->address, kind, pool), field);
    const char *index_name;
    json_t *index;
    json_t *reply;
    apr_status_t rv = xp_cluster_call(&reply, cluster, "GET", path, NULL, pool);

    *name = NULL;
    if (rv != APR_SUCCESS) {
        return rv;
    }
    json_object_foreach(reply, index_name, index)
    {
        if (!json_is_true(xp_json_at(xp_json_at(index, field), "store"))) {
            *name = index_name;
        }
    }
    return APR_SUCCESS;
}
