/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_WATCHER_H
#define XP_WATCH_WATCHER_H

#include "engine/watch/alerts/announcer.h"
#include "engine/watch/deploys/deploy.h"

/*
 * Watches the site, inside the collector. The work thread shows it each trace, which costs a few
 * look-ups. Two threads of its own do the rest, so that storing never waits for them:
 *
 *   the watching thread  looks for signals, finds their causes, and has alerts sent
 *   the upkeep thread    reads WordPress's files, makes verdicts, and talks to the fleet
 */
typedef struct xp_watcher_t xp_watcher_t;

typedef struct {
    xp_segment_t *segment;
    const xp_settings_t *settings;
    const apr_array_header_t *receivers; /* xp_receiver_t, or NULL */
    xp_source_t source;                  /* Without a pool or a deadline. */
    xp_inflight_lister_t *list_inflight;
} xp_watcher_config_t;

apr_status_t xp_watcher_start(xp_watcher_t **started, const xp_watcher_config_t *config);

/** Saves what was learned. A thread that hangs is left behind, so the process must exit. */
void xp_watcher_stop(xp_watcher_t *watcher);

/** Before the digest is derived: notice a deploy, and label the trace with its release. */
void xp_watcher_label(xp_watcher_t *watcher, xp_trace_t *trace);

void xp_watcher_add(xp_watcher_t *watcher, const xp_digest_t *digest);

/** Record a deploy, so that the next trace has its name. This gives it its id. */
void xp_watcher_add_deploy(xp_watcher_t *watcher, json_t *deploy);

xp_records_t *xp_watcher_records(xp_watcher_t *watcher);
xp_announcer_t *xp_watcher_announcer(xp_watcher_t *watcher);

/** A new object: `receivers` as announcer.h has them, and `traffic` as traffic.h has it. */
json_t *xp_watcher_status(xp_watcher_t *watcher);

#endif
