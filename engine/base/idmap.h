/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_IDMAP_H
#define XP_BASE_IDMAP_H

#include <stddef.h>
#include <stdint.h>

#include <apr_pools.h>

/**
 * A map from 64-bit keys to nonzero 64-bit values, in pool memory, for one thread. It serves the
 * look-ups made for every frame of every trace, where apr_hash_t's entry per key costs too much.
 */
typedef struct {
    uint64_t key;
    uint64_t value; /* 0 marks a free entry */
} xp_idmap_entry_t;

typedef struct {
    xp_idmap_entry_t *entries;
    size_t capacity; /* 0 or a power of two */
    size_t count;
    apr_pool_t *pool;
} xp_idmap_t;

void xp_idmap_init(xp_idmap_t *map, apr_pool_t *pool);

/** @return 0 if the key is absent */
uint64_t xp_idmap_get(const xp_idmap_t *map, uint64_t key);

/** Say which key will be looked up soon, in a map that is too large for the caches. */
void xp_idmap_prefetch(const xp_idmap_t *map, uint64_t key);

/** Where the key's value is kept; it holds 0 if the key is new. Valid until the next call. */
uint64_t *xp_idmap_slot(xp_idmap_t *map, uint64_t key);

#endif
