/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_SUPERVISOR_H
#define XP_MOD_XPROF_SUPERVISOR_H

#include "mod_xprof/server.h"

/* Keeps a collector process running. For httpd's parent only. */

/** What the parent holds open for each collector to inherit. A closed descriptor is -1. */
typedef struct {
    xp_channel_t channel;
    int turn;     /* See xp_collector_run. */
    int handover; /* The abstract socket on which PHP workers ask for the segment. */
    int segment;
} xp_collector_files_t;

/** Fork a collector now, and again whenever it dies, until pconf is cleared. */
void xp_supervisor_start(const xp_server_t *server, const xp_collector_files_t *files,
                         apr_pool_t *pconf);

/** Every few seconds: replaces a collector that is stopped, or that kept dying. */
void xp_supervisor_check(apr_pool_t *scratch);

#endif
