/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_PATCHING_PATCH_LEASE_H
#define XP_PHP_PATCHING_PATCH_LEASE_H

#include <php.h>

/*
 * A function's breakpoints stay in opcache after the request that set them. Any worker may then hit
 * them, even one that serves another httpd. So each request that needs them renews a lease, and a
 * worker that hits one whose lease has lapsed removes it. No address is ever recorded, so resetting
 * opcache or killing a worker leaves nothing to clean up.
 */

/** The server that wants a patch, and the state of its monitors at the time. */
typedef struct {
    uint64_t epoch;
    uint64_t generation;
} xp_lessee_t;

/** Before workers are forked, so that all who share an opcache share the leases. */
bool xp_patch_leases_create(void);
void xp_patch_leases_destroy(void);

/** Renew the lease and set the breakpoints. */
void xp_patch_lease_take(const zend_op_array *code, xp_lessee_t lessee);

/**
 * Take the breakpoints out, unless someone holds a lease.
 * @param lessee the asking worker's own server, or NULL
 */
void xp_patch_lease_reclaim(const zend_op_array *code, const xp_lessee_t *lessee);

#endif
