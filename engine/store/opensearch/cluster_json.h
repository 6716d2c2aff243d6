/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_CLUSTER_JSON_H
#define XP_STORE_OPENSEARCH_CLUSTER_JSON_H

#include <stdint.h>

#include <apr_pools.h>

#include "engine/encoding/json.h"

/* Builds the JSON of requests to OpenSearch, and reads its replies, which may hold anything. */

/** Hands the value to the pool, which frees it. NULL is allowed. @return the value */
json_t *xp_json_keep(json_t *value, apr_pool_t *pool);

/** json_pack(), with a result that the pool frees. Embed such a result with "O", never "o". */
#define xp_json_pack(pool, ...) xp_json_keep(json_pack(__VA_ARGS__), pool)

/** The value as compact text; "" for NULL. */
const char *xp_json_dump(const json_t *value, apr_pool_t *pool);

/** A query for documents whose field is exactly the text, which may be any bytes. */
json_t *xp_query_term(const char *field, const char *text, apr_pool_t *pool);

/** A query for documents that match `query`, and for those that lack the field. */
json_t *xp_query_or_missing(json_t *query, const char *field, apr_pool_t *pool);

/** A query for documents with from <= field < below. */
json_t *xp_query_range(const char *field, int64_t from, int64_t below, apr_pool_t *pool);

/** The member at a path such as "hits.total.value", or NULL. */
json_t *xp_json_at(const json_t *value, const char *path);

/** A number there, rounded and kept within ±2^62; 0 if there is none. */
int64_t xp_json_number_at(const json_t *value, const char *path);

/** A string there, or "". */
const char *xp_json_string_at(const json_t *value, const char *path);

/** Bytes as a JSON string in base 64, for a binary field. */
json_t *xp_json_base64(const void *bytes, size_t length);

/** A search hit's stored binary field; empty if it has none. */
const char *xp_hit_bytes(size_t *length, const json_t *hit, const char *field, apr_pool_t *pool);

#endif
