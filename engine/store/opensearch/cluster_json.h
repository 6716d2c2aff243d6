/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_CLUSTER_JSON_H
#define XP_STORE_OPENSEARCH_CLUSTER_JSON_H

#include "engine/encoding/json.h"

/* Builds the JSON of requests to OpenSearch, and reads its replies, which may hold anything. */

/** A query for documents whose field is exactly the text, which may be any bytes. */
json_t *xp_query_term(const char *field, const char *text, apr_pool_t *pool);

/** A query for documents that match `query`, and for those that lack the field. */
json_t *xp_query_or_missing(json_t *query, const char *field, apr_pool_t *pool);

/** A query for documents with from <= field < below. */
json_t *xp_query_range(const char *field, int64_t from, int64_t below, apr_pool_t *pool);

/** A search hit's stored binary field; empty if it has none. */
const char *xp_hit_bytes(size_t *length, const json_t *hit, const char *field, apr_pool_t *pool);

#endif
