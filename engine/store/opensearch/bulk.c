/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/bulk.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/log.h"
#include "engine/store/opensearch/templates.h"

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

apr_array_header_t *xp_bulk_records(const char *bulk, apr_pool_t *pool)
{
    apr_array_header_t *records = apr_array_make(pool, 16, sizeof(xp_bytes_t));
    const char *middle;
    const char *end;

    while ((middle = strchr(bulk, '\n')) && (end = strchr(middle + 1, '\n'))) {
        APR_ARRAY_PUSH(records, xp_bytes_t) = (xp_bytes_t){bulk, (size_t)(end + 1 - bulk)};
        bulk = end + 1;
    }
    return records;
}

/** Only the first refusal among the records is logged. */
static void refuse(uint64_t *refused, const char *reason)
{
    if ((*refused)++ == 0) {
        xp_log(XP_LOG_WARNING, 0, "OpenSearch refuses a record: %s", reason);
    }
}

/** @return APR_EAGAIN if an index had to be created first, so the body must be sent again */
static apr_status_t post(uint64_t *refused, xp_cluster_t *cluster, const char *body,
                         bool is_awaited, apr_pool_t *pool)
{
    const char *path =
        apr_pstrcat(pool, "/_bulk?filter_path=errors,error,status,items.*.status,items.*._index,",
                    "items.*.error.reason&timeout=15s", is_awaited ? "&refresh=true" : "", NULL);
    json_t *reply;
    apr_status_t rv = xp_cluster_call(&reply, cluster, "POST", path, body, pool);
    const json_t *items = xp_json_at(reply, "items");

    if (rv == APR_SUCCESS && json_array_size(items) == 0) {
        return xp_cluster_fail("%s does not answer as OpenSearch would",
                               cluster->address->nodes[cluster->node].url);
    }
    for (size_t i = 0; i < json_array_size(items) && rv == APR_SUCCESS; i++) {
        const json_t *item = json_object_iter_value(json_object_iter(json_array_get(items, i)));
        const char *reason = xp_json_string_at(item, "error.reason");
        int64_t status = xp_json_number_at(item, "status");

        /* 400 is final, unless it is about the index, which an operator can mend: the cluster has
         * too many shards, or the index is closed. */
        if (status == 400 && xp_is_about_zones(reason)) {
            rv = xp_template_create_index(cluster, xp_json_string_at(item, "_index"), pool);
            rv = rv == APR_SUCCESS ? APR_EAGAIN : rv;
        } else if (status == 400 && !strstr(reason, "shards") && !strstr(reason, "closed")) {
            refuse(refused, reason);
        } else if (status / 100 != 2 && status != 409) {
            rv = xp_cluster_fail("OpenSearch does not take records at present: %s", reason);
        }
    }
    return rv;
}

/**
 * Copy records from `first` on into the body: at least one, and otherwise up to half of a size
 * that was too large. @return how many
 */
static int fill(xp_buffer_t *body, const apr_array_header_t *records, int first, size_t too_large)
{
    int next = first;

    for (body->length = 0; next < records->nelts; next++) {
        xp_bytes_t record = APR_ARRAY_IDX(records, next, xp_bytes_t);

        if (next > first && too_large > 0 && body->length + record.length > too_large / 2) {
            break;
        }
        xp_buffer_append(body, record.data, record.length);
    }
    xp_buffer_char(body, '\0');
    return next - first;
}

apr_status_t xp_bulk_send(uint64_t *refused, xp_cluster_t *cluster,
                          const apr_array_header_t *records, bool is_awaited, apr_pool_t *pool)
{
    xp_buffer_t *body = xp_buffer_create(pool);
    uint64_t refusals = 0;

    for (int first = 0; first < records->nelts;) {
        int count = fill(body, records, first, cluster->too_large);

        if (body->failed) {
            return xp_cluster_fail("out of memory");
        }
        uint64_t earlier_refusals = refusals;
        apr_status_t rv = post(&refusals, cluster, body->data, is_awaited, pool);

        if (rv == APR_SUCCESS) {
            first += count;
        } else if (rv == APR_EAGAIN) {
            refusals = earlier_refusals;
        } else if (rv != XP_CLUSTER_FAILED || cluster->status != XP_STATUS_TOO_LARGE) {
            return rv;
        } else if (count > 1) {
            cluster->too_large = body->length;
        } else {
            refuse(&refusals, "it is too large for one request (HTTP 413)");
            first++;
        }
    }
    *refused += refusals;
    return APR_SUCCESS;
}

apr_status_t xp_bulk_delete(xp_cluster_t *cluster, const json_t *hits, apr_pool_t *pool)
{
    apr_array_header_t *records = apr_array_make(pool, 16, sizeof(xp_bytes_t));
    uint64_t refused = 0;

    for (size_t i = 0; i < json_array_size(hits); i++) {
        const json_t *hit = json_array_get(hits, i);
        const json_t *action =
            xp_json_pack(pool, "{s{ss ss}}", "delete", "_index", xp_json_string_at(hit, "_index"),
                         "_id", xp_json_string_at(hit, "_id"));
        const char *line = apr_pstrcat(pool, xp_json_dump(action, pool), "\n", NULL);

        APR_ARRAY_PUSH(records, xp_bytes_t) = (xp_bytes_t){line, strlen(line)};
    }
    apr_status_t rv = xp_bulk_send(&refused, cluster, records, true, pool);
    return refused > 0 ? xp_cluster_fail("OpenSearch refused to delete") : rv;
}
