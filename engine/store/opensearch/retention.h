/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_RETENTION_H
#define XP_STORE_OPENSEARCH_RETENTION_H

#include "engine/store/opensearch/indexes.h"

/*
 * Deletes the daily indexes that no server of the fleet would keep.
 *
 * Servers may differ in their XProfRetention, and a server's clock may be wrong. So each server
 * keeps a document with its retention age in the index PREFIX-retention-v1-all, and renews it while
 * it runs. An index is deleted only when its day is older than the longest of those ages, by the
 * cluster's clock and by this server's. A document that is not renewed counts for as long as the
 * age that it states, since by then all that its server wrote has expired.
 */

/** One server's retention setting. */
typedef struct {
    const char *outbox; /* Its path tells apart the servers of one machine. */
    int64_t max_age_us;
} xp_retention_t;

/**
 * Renews this server's document, deletes the expired indexes of one kind, and has yesterday's
 * merged. Nothing is deleted unless the other servers' documents and the cluster's time could be
 * read.
 * @param now_us this server's Unix time
 */
apr_status_t xp_retention_apply(xp_cluster_t *cluster, const xp_index_kind_t *kind,
                                const xp_retention_t *retention, int64_t now_us, apr_pool_t *pool);

#endif
