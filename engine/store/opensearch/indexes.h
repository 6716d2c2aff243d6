/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_INDEXES_H
#define XP_STORE_OPENSEARCH_INDEXES_H

#include "engine/store/opensearch/cluster.h"

/* Names the daily indexes, searches them and deletes them. Times are Unix seconds. */

/** A kind of document. Each UTC day has an index of them: PREFIX-NAME-vVERSION-2026.03.31. */
typedef struct {
    const char *name;

    /** Raise it to change a field's type or meaning. Searches read every version. */
    int version;

    /** An object with "settings" and "mappings". It must suit documents of every version. */
    json_t *(*describe)(apr_pool_t *pool);

    /** A stored field that the mappings of every version have, and nobody else's would. */
    const char *stored_field;
} xp_index_kind_t;

/** The index that takes the documents of that time. */
const char *xp_index_name(const xp_cluster_address_t *address, const xp_index_kind_t *kind,
                          int64_t time, apr_pool_t *pool);

/** A wildcard for the indexes of every day and version. */
const char *xp_index_pattern(const xp_cluster_address_t *address, const xp_index_kind_t *kind,
                             apr_pool_t *pool);

/** Delete the indexes of days that ended before a time. */
apr_status_t xp_indexes_expire(xp_cluster_t *cluster, const xp_index_kind_t *kind, int64_t before,
                               apr_pool_t *pool);

/** The indexes that one or more searches read. */
typedef struct {
    const char *names; /* Names or a wildcard, as a URL takes them; "" for no index. */

    /** If set, a search leaves out the shards that do not answer. If not, it fails. */
    bool may_be_incomplete;

    bool is_incomplete; /* A search has left out a shard, or its caller a damaged document. */
} xp_index_set_t;

/** Set `names` to the indexes of the days from that of `first` to that of `last`. */
apr_status_t xp_indexes_choose(xp_index_set_t *indexes, xp_cluster_t *cluster,
                               const xp_index_kind_t *kind, int64_t first, int64_t last,
                               apr_pool_t *pool);

/** @param reply NULL if there is no index to search */
apr_status_t xp_indexes_search(json_t **reply, xp_cluster_t *cluster, xp_index_set_t *indexes,
                               const json_t *search, apr_pool_t *pool);

#endif
