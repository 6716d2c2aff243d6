/* SPDX-License-Identifier: Apache-2.0 */

/* Renames, relabels and deletes uploads. */

#include "mod_xprof/api/callgraph/routes.h"

#include "mod_xprof/api/callgraph/load.h"

#include "engine/callgraph/name.h"
#include "engine/services/callgraphs.h"
#include "engine/services/stores.h"

#define TIME_LIMIT_SECONDS 10

/** The profile, or where allowed the aggregate, that the parameter "id" names. */
static bool find_upload(xp_profile_head_t *head, xp_api_request_t *request, bool may_be_aggregate)
{
    xp_listings_t listings;
    const char *id;

    if (!xp_api_require(&id, request, "id") ||
        !xp_load_listings(&listings, request, xp_param_name(request, "id"))) {
        return false;
    }
    const apr_array_header_t *found = may_be_aggregate && listings.aggregates->nelts > 0
                                          ? listings.aggregates
                                          : listings.profiles;

    if (found->nelts == 0 ||
        APR_ARRAY_IDX(found, 0, xp_graph_listing_t).head.source != XP_GRAPH_FROM_UPLOAD) {
        xp_reply_error(request, HTTP_NOT_FOUND, "No upload has this id; it may have expired.");
        return false;
    }
    *head = APR_ARRAY_IDX(found, 0, xp_graph_listing_t).head;
    return true;
}

/** @param batch holds the one profile that takes the id's place, or is NULL */
static apr_status_t replace_in_cluster(xp_api_request_t *request, const char *id,
                                       const xp_batch_t *batch)
{
    apr_array_header_t *items = NULL;
    xp_callgraph_reader_t *reader;
    apr_status_t rv = xp_callgraph_reader_open(
        &reader, request->server->settings, request->server->cluster,
        xp_clock_now() + TIME_LIMIT_SECONDS * XP_NS_PER_SECOND, request->pool);

    if (rv == APR_SUCCESS && batch) {
        rv = xp_batch_parse(&items, xp_batch_bytes(batch), request->pool);
    }
    return rv == APR_SUCCESS
               ? reader->replace(reader, id, items ? (const xp_batch_item_t *)items->elts : NULL)
               : rv;
}

static apr_status_t replace_locally(xp_api_request_t *request, const char *id,
                                    const xp_batch_t *batch)
{
    return xp_collector_call(NULL, batch ? XP_CALLGRAPH_REPLACE : XP_CALLGRAPH_DELETE,
                             batch ? xp_batch_bytes(batch) : (xp_bytes_t){id, strlen(id)},
                             apr_time_from_sec(TIME_LIMIT_SECONDS), request->pool);
}

static int replace(xp_api_request_t *request, const char *id, const xp_batch_t *batch)
{
    bool has_cluster = request->server->cluster != NULL;
    apr_status_t rv =
        has_cluster ? replace_in_cluster(request, id, batch) : replace_locally(request, id, batch);

    if (rv == APR_SUCCESS) {
        /* Beside a cluster, the local store only tells duplicates, and need not know this id. */
        if (has_cluster) {
            (void)replace_locally(request, id, batch);
        }
        return xp_reply_empty(request, HTTP_NO_CONTENT);
    }
    if (APR_STATUS_IS_ENOENT(rv)) {
        return xp_reply_error(request, HTTP_NOT_FOUND, "This upload was deleted meanwhile.");
    }
    if (rv == XP_CALLGRAPHS_MERGED) {
        return xp_reply_error(request, HTTP_CONFLICT,
                              "For lack of room, other profiles with these labels and this minute "
                              "are kept only as a sum with this one. Delete their aggregate.");
    }
    if (rv == XP_CALLGRAPHS_FULL) {
        return xp_reply_error(request, HTTP_INSUFFICIENT_STORAGE,
                              "XProfRetention leaves no room for the change. Nothing was changed.");
    }
    return xp_reply_failure(request, rv, "changing an upload");
}

int xp_api_upload_change(xp_api_request_t *request)
{
    const char *name = xp_api_param(request, "name");
    xp_batch_t *batch = xp_batch_make(request->pool);
    const xp_graph_t *graph;
    xp_profile_head_t head;
    const char *labels;

    if (!xp_param_labels(&labels, request) || !find_upload(&head, request, false) ||
        !xp_load_graph(&graph, request, &(xp_graph_selector_t){.id = head.id, .labels = ""})) {
        return OK;
    }
    if (*labels || xp_api_param(request, "labels")) {
        head.labels = labels;
    }
    if (name) {
        head.file = xp_name_shorten(name, strlen(name), XP_CALLGRAPH_MAX_FILE, request->pool);
    }
    apr_status_t rv = xp_batch_add(batch, &head, graph);
    return rv == APR_SUCCESS ? replace(request, head.id, batch)
                             : xp_reply_failure(request, rv, "changing an upload");
}

int xp_api_upload_delete(xp_api_request_t *request)
{
    xp_profile_head_t head;

    return find_upload(&head, request, true) ? replace(request, head.id, NULL) : OK;
}
