/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_SERVER_H
#define XP_MOD_XPROF_SERVER_H

#include "mod_xprof/module.h"

#include "engine/collector/channel.h"
#include "engine/shm/segment.h"

/** The running profiler, as every httpd process sees it. */
typedef struct {
    xp_segment_t *segment;
    uint64_t epoch;
    const xp_settings_t *settings;
    const struct xp_cluster_address_t *cluster; /* XProfStore, or NULL. */
    const apr_array_header_t *receivers;        /* XProfAlert, or NULL. */
    apr_time_t started;
    pid_t parent;
} xp_server_t;

/** NULL until post_config at APR_HOOK_FIRST, and if the profiler could not start. */
const xp_server_t *xp_server(void);

/** Why xp_server() is NULL. */
const char *xp_server_failure(void);

/**
 * Take the global mutex, which guards changes to monitors and sessions. For API handlers only:
 * never on a site's request, and never across slow work. A holder that died may have left a
 * change half made.
 * @return APR_TIMEUP after three seconds
 */
apr_status_t xp_server_lock(void);
void xp_server_unlock(void);

/**
 * xp_channel_call to this server's collector.
 * @return at once, APR_ECONNREFUSED if none is alive and APR_EBUSY if it is stalled
 */
apr_status_t xp_collector_call(xp_bytes_t *reply, const char *command, xp_bytes_t request,
                               apr_interval_time_t timeout, apr_pool_t *pool);

void xp_server_register_hooks(void);

#endif
