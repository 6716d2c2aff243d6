/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_CLUSTER_H
#define XP_STORE_OPENSEARCH_CLUSTER_H

#include <stdatomic.h>

#include "engine/base/buffer.h"
#include "engine/store/address.h"
#include "engine/store/opensearch/cluster_json.h"

enum {
    XP_STATUS_TOO_LARGE = 413,
    XP_STATUS_TOO_MANY_REQUESTS = 429,
    XP_STATUS_UNAVAILABLE = 503,
};

/** No node answered, or the cluster refused. xp_cluster_failure() has the cause. */
#define XP_CLUSTER_FAILED (APR_OS_START_USERERR + 9200)

/** Why this thread last got XP_CLUSTER_FAILED. It holds no password. */
const char *xp_cluster_failure(void);

/** @return XP_CLUSTER_FAILED */
apr_status_t xp_cluster_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** A connection to an OpenSearch cluster, for one thread. It ends with its pool. */
typedef struct {
    const xp_cluster_address_t *address;
    uint64_t deadline_ns;           /* On xp_clock_now(), for all calls until it is changed. */
    const atomic_bool *is_stopping; /* If given, a call ends within a second of its being set. */
    bool is_unreachable;            /* The last call found no node that would let us in. */
    long status;                    /* The last reply's HTTP status; 0 if no reply came. */
    int node;                       /* The one that answered last, which is asked first. */
    size_t too_large;               /* The bytes of the last batch that got 413; 0 if none has. */
    void *curl;
    xp_buffer_t *response;
} xp_cluster_t;

/** It does not connect yet. The address must outlive it. */
xp_cluster_t *xp_cluster_create(const xp_cluster_address_t *address, apr_pool_t *pool);

/**
 * Send a request to the first node that takes it. A node that does not answer, is overloaded or
 * finds the body too large is passed over, so the request must be safe to repeat.
 * @param reply lives as long as the pool
 * @param body JSON, or lines of it for _bulk; may be NULL
 * @return APR_ENOENT for a 404, APR_TIMEUP or XP_CLUSTER_FAILED
 */
apr_status_t xp_cluster_call(json_t **reply, xp_cluster_t *cluster, const char *method,
                             const char *path, const char *body, apr_pool_t *pool);

#endif
