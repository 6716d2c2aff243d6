/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_WATCHING_H
#define XP_SERVICES_WATCHING_H

#include "engine/collector/service.h"
#include "engine/trace/analysis/digest.h"

/** Runs the watcher (engine/watch). List it before the services that hand the store traces. */
extern const xp_service_t xp_watch_service;

/** Derive a trace's digest, and show both to the watcher. Only the work thread may call this. */
xp_digest_t *xp_watch_trace(xp_trace_t *trace);

/* The commands take and give JSON. A change is saved before its command ends. */

/** Gives xp_watcher_status(). */
#define XP_WATCH_STATUS_COMMAND "watch.status"

/** Takes {name, vhost, time}, and gives the deploy's record. */
#define XP_WATCH_DEPLOY_COMMAND "watch.deploy"

/** Takes an incident's {key, vhost}, and `muted`. */
#define XP_WATCH_MUTE_COMMAND "watch.mute"
#define XP_MUTED_FOR_DAYS 7

/** Sends a test alert. Its status is APR_EAGAIN if one has just been sent. */
#define XP_WATCH_TEST_COMMAND "watch.test"

/** Takes a record's {id}, and the `details` that are left of it. Without those, all of it goes. */
#define XP_WATCH_ERASE_COMMAND "watch.erase"

#endif
