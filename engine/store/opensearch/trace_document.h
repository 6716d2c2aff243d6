/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_TRACE_DOCUMENT_H
#define XP_STORE_OPENSEARCH_TRACE_DOCUMENT_H

#include "engine/trace/codec.h"
#include "engine/store/opensearch/indexes.h"
#include "engine/store/store.h"
#include "engine/encoding/zstd.h"

/*
 * A trace as an OpenSearch document. `body` and `digest` are its stored forms. The other fields
 * are derived from those, for searching and summing:
 *
 *   k_*, tag_*    the values of the filter language's keys; see below
 *   start         the start time, in microseconds
 *   weight        the number of requests that the trace stands for
 *   failed        the weight if the request failed, or else 0
 *   us_*          the duration and each layer's time, multiplied by the weight
 *   class         the duration's bucket in the histogram. An event stream has neither it nor us_*
 *   notable       whether the trace is slow, failed or has a finding. Notable traces are sampled
 *                 apart from the others, so that they are all read while they are rare
 *   lot           a hash of the id. It picks samples, and orders traces with the same start
 *
 * Version 1 has no `weight`, no `k_http_clientip.ip`, and no field for the keys that came later.
 * Each of its traces weighs 1, so its sums mean the same. Every query must give a missing field
 * its default. A new key or layer needs no new version.
 */
extern const xp_index_kind_t xp_trace_index_kind;

#define XP_TIE_BREAKER_BITS 52

/** The field with each layer's time. */
extern const char *const xp_layer_fields[XP_LAYER_COUNT];

json_t *xp_trace_document(const xp_trace_t *trace, const xp_digest_t *digest, xp_zstd_t *zstd);

/** From a hit's stored field of that name. @return NULL if it is damaged */
xp_digest_t *xp_hit_digest(const json_t *hit, xp_zstd_t *zstd, apr_pool_t *pool);
xp_trace_t *xp_hit_body(const json_t *hit, xp_decode_t how_much, xp_zstd_t *zstd, apr_pool_t *pool);

/** A query that selects what xp_filter_matches() would. */
json_t *xp_filter_query(const xp_filter_t *filter, apr_pool_t *pool);

/* What trace_document.c and filter_query.c agree on. */

/** A key's field: http.url is k_http_url. */
const char *xp_key_field(const xp_key_t *key, apr_pool_t *pool);

/**
 * Keys with a suffix share three fields, or each suffix would become a field. Every term
 * starts with xp_tag_name(). `tag_texts` has the value after it, `tag_numbers` a number in a form
 * that sorts as text, and `tag_marks` has the name alone, and again with "+" unless it is false.
 */
const char *xp_tag_name(const xp_key_t *key, const char *suffix, apr_pool_t *pool);
const char *xp_sortable_number(double number, apr_pool_t *pool);

static inline bool xp_key_is_tag(const xp_key_t *key)
{
    return key->needs == XP_NEEDS_GROUPS &&
           (key->group == XP_GROUP_LABEL || key->group == XP_GROUP_ANNOTATION ||
            key->group == XP_GROUP_CALL);
}

#endif
