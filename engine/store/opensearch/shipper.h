/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_SHIPPER_H
#define XP_STORE_OPENSEARCH_SHIPPER_H

#include "engine/store/opensearch/indexes.h"

/**
 * A thread of the collector that empties an outbox into the cluster, oldest parcel first, and
 * deletes expired indexes. It is the only one that waits for the cluster, so nothing else does.
 * A parcel is deleted once all of it is acknowledged, and each record has its own id there: so
 * whatever fails, a record arrives once.
 */
typedef struct xp_shipper_t xp_shipper_t;

typedef struct {
    const xp_index_kind_t *kind;
    const xp_cluster_address_t *address;
    const char *outbox;
    int64_t max_age_us;
    uint64_t max_bytes; /* Past this the oldest parcels are dropped; 0 for never. */

    /** Send one parcel, as xp_bulk_send does. */
    apr_status_t (*send)(uint64_t *refused, xp_cluster_t *cluster, const char *bulk,
                         apr_pool_t *pool);
} xp_shipping_t;

/** The thread is stopped when the pool is cleared. */
xp_shipper_t *xp_shipper_start(const xp_shipping_t *shipping, apr_pool_t *pool);

/** A parcel was added. */
void xp_shipper_wake(xp_shipper_t *shipper);

/** The records dropped or refused since the last call. */
uint64_t xp_shipper_take_losses(xp_shipper_t *shipper);

/** Why parcels wait at present, or "". */
void xp_shipper_problem(char *problem, size_t size, xp_shipper_t *shipper);

#endif
