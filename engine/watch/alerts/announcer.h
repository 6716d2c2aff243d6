/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_ALERTS_ANNOUNCER_H
#define XP_WATCH_ALERTS_ANNOUNCER_H

#include "engine/watch/alerts/receiver.h"
#include "engine/watch/incidents/incidents.h"

/*
 * Decides which alerts are due, and sends them. An incident's `own.alerts` says, for the key of
 * each receiver, whether that has had its "open" or its "end". So a restart neither repeats an
 * alert nor loses one.
 */
typedef struct xp_announcer_t xp_announcer_t;

/** @param receivers xp_receiver_t; may be NULL */
xp_announcer_t *xp_announcer_create(const apr_array_header_t *receivers, const char *host,
                                    xp_records_t *records, apr_pool_t *pool);

/* For the thread that has the incidents. */

/** Note the deliveries that are over. @return whether others are under way */
bool xp_announcer_collect(xp_announcer_t *announcer, json_t *incidents, int64_t now_us);

/** @param has_backlog more incidents may be about to open, and should share a summary */
void xp_announcer_send(xp_announcer_t *announcer, json_t *incidents, bool has_backlog,
                       int64_t now_us, apr_pool_t *scratch);

/* For any thread. */

/** Send a test to each receiver. @return false if the last test is not five seconds old */
bool xp_announcer_test(xp_announcer_t *announcer);

/** A new array, with {number, format, problem, last_sent, lost, testing} for each receiver. */
json_t *xp_announcer_status(xp_announcer_t *announcer);

#endif
