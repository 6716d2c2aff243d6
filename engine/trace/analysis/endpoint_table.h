/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_ENDPOINT_TABLE_H
#define XP_TRACE_ANALYSIS_ENDPOINT_TABLE_H

#include <apr_hash.h>

#include "engine/encoding/record.h"
#include "engine/trace/trace.h"

/*
 * Learns which segments of a site's paths are values, for requests that no framework has named.
 *
 * A position is a segment's place: the site, the method, the segments before it and the number of
 * those after it. A position that has held many different words is variable, and its words then
 * read {slug}. The names that were given before that are regrouped: they stay in the store as they
 * are, and readers count them under their new name.
 *
 * A table belongs to one thread, and lives in its pool.
 */
typedef struct xp_endpoint_table_t xp_endpoint_table_t;

/** @param stored what xp_endpoint_table_encode() wrote, or any bytes, or none */
xp_endpoint_table_t *xp_endpoint_table_create(xp_wire_t stored, apr_pool_t *pool);

/** Learn from the request. @return its endpoint, in the trace's pool */
const char *xp_endpoint_table_name(xp_endpoint_table_t *table, const xp_trace_t *trace);

/** Drop these names, each given as xp_hash_text(name, 0). Variable positions stay so. */
void xp_endpoint_table_forget(xp_endpoint_table_t *table, const uint64_t *names, size_t count,
                              apr_pool_t *scratch);

typedef enum {
    XP_ENDPOINTS_SAME,
    XP_ENDPOINTS_GROWN,
    XP_ENDPOINTS_REGROUPED, /* Readers need to know. */
    XP_ENDPOINTS_FULL,      /* It learns no more. A table made from its encoding has room again. */
} xp_endpoint_news_t;

/** What has happened since the last encoding. */
xp_endpoint_news_t xp_endpoint_table_news(const xp_endpoint_table_t *table);

void xp_endpoint_table_encode(xp_buffer_t *out, xp_endpoint_table_t *table, apr_pool_t *scratch);

/** Maps each regrouped name to its new one, without building a table. It points into the bytes. */
apr_hash_t *xp_endpoint_renames(xp_wire_t stored, apr_pool_t *pool);

#endif
