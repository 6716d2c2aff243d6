/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_BULK_H
#define XP_STORE_OPENSEARCH_BULK_H

#include <apr_tables.h>

#include "engine/base/bytes.h"
#include "engine/store/opensearch/cluster.h"

/*
 * Requests to OpenSearch's _bulk route. Each record in one is two lines of JSON: an action, which
 * names the index and the id, and a document.
 */

/**
 * Append a record. Takes over the document.
 * @param action "index" to replace a document with that id, "create" to keep it
 */
void xp_bulk_add(xp_buffer_t *bulk, const char *action, const char *index, const char *id,
                 json_t *document);

/** A request's records, as xp_bytes_t that point into it. */
apr_array_header_t *xp_bulk_records(const char *bulk, apr_pool_t *pool);

/**
 * Send the records, in several requests if a node or a proxy finds one too large.
 * @param refused on success, grows by the number of records that the cluster will never take
 * @param is_awaited whether the documents must be searchable when this returns
 * @return a failure if any record may be taken later: then send them all again
 */
apr_status_t xp_bulk_send(uint64_t *refused, xp_cluster_t *cluster,
                          const apr_array_header_t *records, bool is_awaited, apr_pool_t *pool);

/** Delete the documents that a search found. Later searches do not find them. */
apr_status_t xp_bulk_delete(xp_cluster_t *cluster, const json_t *hits, apr_pool_t *pool);

#endif
