/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_ADDRESS_H
#define XP_STORE_ADDRESS_H

#include <apr_pools.h>

#include "engine/base/problem.h"

#define XP_CLUSTER_MAX_NODES 8

typedef struct {
    const char *url;  /* Without credentials or a final slash, so it may be shown. */
    const char *user; /* Or NULL. */
    const char *password;
} xp_cluster_node_t;

/** What XProfStore says. */
typedef struct xp_cluster_address_t {
    xp_cluster_node_t nodes[XP_CLUSTER_MAX_NODES];
    int node_count;
    const char *prefix;  /* Of the names of our indexes. */
    const char *ca_file; /* Or NULL, for the system's authorities. */
    int shards;
} xp_cluster_address_t;

/**
 * @param arguments the directive's; the address holds copies, from the pool
 * @return false, with a problem that never repeats a URL
 */
bool xp_cluster_address_parse(xp_cluster_address_t *address, xp_problem_t *problem,
                              char *const *arguments, int count, apr_pool_t *pool);

#endif
