/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_INDEXES_H
#define XP_STORE_OPENSEARCH_INDEXES_H

#include "engine/store/opensearch/cluster.h"

/** A kind of document. Each UTC day has an index of them: PREFIX-NAME-vVERSION-2026.03.31. */
typedef struct {
    const char *name;
    int version; /* A new one is needed to change a field. Searches read them all. */
    json_t *(*describe)(apr_pool_t *pool); /* An object with "settings" and "mappings". */
} xp_index_kind_t;

/** The index for a Unix time. */
const char *xp_index_name(const xp_cluster_address_t *address, const xp_index_kind_t *kind,
                          int64_t time, apr_pool_t *pool);

/** Tell the cluster how to make the family's indexes. */
apr_status_t xp_indexes_prepare(xp_cluster_t *cluster, const xp_index_kind_t *kind,
                                apr_pool_t *pool);

/** Delete the indexes of days that ended before a Unix time. */
apr_status_t xp_indexes_expire(xp_cluster_t *cluster, const xp_index_kind_t *kind, int64_t before,
                               apr_pool_t *pool);

/** Search them all. A shard that does not answer is a failure, never a smaller result. */
apr_status_t xp_indexes_search(json_t **reply, xp_cluster_t *cluster, const xp_index_kind_t *kind,
                               json_t *search, apr_pool_t *pool);

/**
 * Append a document and its action to a request for _bulk. Takes over the document.
 * @param action "index" to replace one of that id, "create" to keep it
 */
void xp_bulk_add(xp_buffer_t *bulk, const char *action, const char *index, const char *id,
                 json_t *document);

/**
 * @param refused grows by the documents that the cluster will never take
 * @param is_awaited whether they must be searchable when this returns
 * @return a failure if any may be taken later: then send them all again
 */
apr_status_t xp_bulk_send(uint64_t *refused, xp_cluster_t *cluster, const char *bulk,
                          bool is_awaited, apr_pool_t *pool);

#endif
