/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_SHIPPER_H
#define XP_STORE_OPENSEARCH_SHIPPER_H

#include <apr_tables.h>

#include "engine/store/opensearch/indexes.h"

/**
 * A thread of the collector that sends an outbox's files to the cluster, oldest first, and looks
 * after the indexes. There is one for traces and one for call graphs. No other thread of the
 * collector waits for the cluster.
 *
 * A file is deleted once the cluster has acknowledged all its records, and is sent again until
 * then. Each record has an id, so the cluster stores it once however often it is sent.
 */
typedef struct xp_shipper_t xp_shipper_t;

typedef struct {
    const xp_index_kind_t *kind;
    const xp_cluster_address_t *address;
    const char *outbox;
    int64_t max_age_us;
    uint64_t max_bytes; /* Past this the oldest files are dropped; 0 for never. */

    /** Send records of the outbox, as xp_bulk_send() does. */
    apr_status_t (*send)(uint64_t *refused, xp_cluster_t *cluster,
                         const apr_array_header_t *records, apr_pool_t *pool);
} xp_shipping_t;

/** The thread is stopped when the pool is cleared. */
xp_shipper_t *xp_shipper_start(const xp_shipping_t *shipping, apr_pool_t *pool);

/** Tell the thread that a file was added. Any thread may call this and the next two. */
void xp_shipper_wake(xp_shipper_t *shipper);

/** The records dropped or refused since the last call. */
uint64_t xp_shipper_take_losses(xp_shipper_t *shipper);

/** Why records do not reach the cluster or cannot be read there, or "". */
void xp_shipper_problem(char *problem, size_t size, xp_shipper_t *shipper);

#endif
