/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_COLLECTOR_SERVICE_H
#define XP_COLLECTOR_SERVICE_H

#include <apr_tables.h>

#include "engine/base/settings.h"
#include "engine/shm/segment.h"
#include "engine/base/bytes.h"

/** What the collector gives its services. It all lasts as long as the process. */
typedef struct {
    xp_segment_t *segment;
    uint64_t epoch;
    const xp_settings_t *settings;              /* From the configuration, not from the segment. */
    const struct xp_cluster_address_t *cluster; /* XProfStore, or NULL. It may hold a password. */
    const apr_array_header_t *receivers; /* XProfAlert's xp_receiver_t, or NULL. Secret too. */
    apr_pool_t *pool;                    /* For start and the work thread only. */
} xp_collector_t;

/** Something that an API handler asks of the collector, through xp_collector_call. */
typedef struct {
    const char *name; /* At most 31 bytes. */

    /**
     * Runs on the work thread. The request comes from a process that runs the site's code, so
     * check it. It is aligned for any type, and a NUL follows it.
     * @param reply starts empty; it and the status both reach the caller
     * @param pool cleared once the reply is sent
     */
    apr_status_t (*run)(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool);
} xp_command_t;

/**
 * One feature's share of the collector. Any member but the name may be NULL. The collector is
 * replaced at each restart and can be killed at any time, so what must last belongs in the
 * segment or the store. Two collectors of one server never run their services at once.
 */
typedef struct {
    const char *name;

    /** Before the threads start, so keep it quick. A service that fails here is left out. */
    apr_status_t (*start)(void **state, const xp_collector_t *collector);

    /** Every 100 ms on the drain thread. It must not touch the disk or wait for work. */
    void (*drain)(void *state);

    /** On the drain thread: while this is true, drains come every 20 ms. */
    bool (*is_busy)(void *state);

    /** Every 200 ms on the work thread, the store's only writer. The pool is cleared after. */
    void (*work)(void *state, apr_pool_t *scratch);

    /** After a last drain and a last work, in the reverse order of start. */
    void (*stop)(void *state);

    /** Ends with an entry whose name is NULL. */
    const xp_command_t *commands;
} xp_service_t;

#endif
