/* SPDX-License-Identifier: Apache-2.0 */
/* Erases traces and their call graphs from the cluster. An API handler does this, as it must wait.
 */
#include "engine/store/opensearch/traces.h"

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/allowance.h"
#include "engine/base/clock.h"
#include "engine/store/opensearch/bulk.h"
#include "engine/store/opensearch/graphs.h"
#include "engine/store/opensearch/outbox.h"

#define OUTBOX_POLL apr_time_from_msec(100)

/* A trace's id is unique in its day's index, and a call graph's nearly so. */
#define HITS_PER_ID 4

/* Call graphs come first: if erasing is cut short, the traces still lead to what is left. */
static const xp_index_kind_t *const KINDS[] = {&xp_graph_index_kind, &xp_trace_index_kind, NULL};

static bool holds_older_file(const char *outbox, int64_t time_us, apr_pool_t *scratch)
{
    const apr_array_header_t *files = xp_outbox_list(outbox, scratch);

    return files->nelts > 0 && APR_ARRAY_IDX(files, 0, xp_bulk_file_t).written_us <= time_us;
}

static apr_status_t await_outbox(const xp_cluster_reader_t *reader, const xp_index_kind_t *kind)
{
    const char *outbox = xp_outbox_path(reader->state_dir, kind->name, reader->pool);
    int64_t now_us = xp_clock_wall_us();
    apr_pool_t *scratch;

    apr_pool_create(&scratch, reader->pool);
    for (; holds_older_file(outbox, now_us, scratch); apr_pool_clear(scratch)) {
        if (xp_clock_now() >= reader->cluster->deadline_ns || !xp_allowance_may_wait()) {
            return xp_cluster_fail("Some %s still wait on this server's disk for OpenSearch to "
                                   "take them. /api/health has the cause",
                                   kind->name);
        }
        apr_sleep(OUTBOX_POLL);
    }
    return APR_SUCCESS;
}

apr_status_t xp_opensearch_settle(xp_store_reader_t *handle)
{
    const xp_cluster_reader_t *reader = (xp_cluster_reader_t *)handle;
    apr_status_t rv = reader->outage ? xp_cluster_fail("%s", reader->outage) : APR_SUCCESS;
    json_t *reply;

    for (const xp_index_kind_t *const *kind = KINDS; *kind && rv == APR_SUCCESS; kind++) {
        const char *indexes = xp_index_pattern(reader->cluster->address, *kind, reader->pool);

        rv = await_outbox(reader, *kind);
        if (rv == APR_SUCCESS) {
            rv = xp_cluster_call(&reply, reader->cluster, "POST",
                                 apr_psprintf(reader->pool, "/%s/_refresh", indexes), NULL,
                                 reader->pool);
        }
    }
    return rv;
}

static apr_status_t delete_documents(xp_cluster_t *cluster, const xp_index_kind_t *kind,
                                     json_t *ids, apr_pool_t *pool)
{
    xp_index_set_t indexes = {.names = xp_index_pattern(cluster->address, kind, pool)};
    json_t *search =
        xp_json_pack(pool, "{si sb s{s{sO}}}", "size", HITS_PER_ID * (int)json_array_size(ids),
                     "_source", false, "query", "ids", "values", ids);
    json_t *reply;
    apr_status_t rv = xp_indexes_search(&reply, cluster, &indexes, search, pool);

    return rv == APR_SUCCESS ? xp_bulk_delete(cluster, xp_json_at(reply, "hits.hits"), pool) : rv;
}

apr_status_t xp_opensearch_erase(xp_store_reader_t *handle, const xp_trace_id_t *ids, size_t count)
{
    const xp_cluster_reader_t *reader = (xp_cluster_reader_t *)handle;
    json_t *texts = xp_json_pack(reader->pool, "[]");
    apr_status_t rv = APR_SUCCESS;

    for (size_t i = 0; i < count; i++) {
        char text[XP_TRACE_ID_TEXT_SIZE];

        xp_trace_id_format(text, &ids[i]);
        json_array_append_new(texts, json_string(text));
    }
    for (const xp_index_kind_t *const *kind = KINDS; *kind && rv == APR_SUCCESS; kind++) {
        rv = delete_documents(reader->cluster, *kind, texts, reader->pool);
    }
    return rv;
}
