/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROFILE_RESULTS_H
#define XP_PROFILE_RESULTS_H

#include "engine/base/settings.h"
#include "engine/profile/output.h"

/*
 * Finished /prof sessions: one file each in the state directory's results/. Only the collector's
 * work thread writes them, by renaming a complete file into place, so any process may read.
 */

#define XP_RESULT_NAME_SIZE 64

/**
 * What the request that starts a session asks of its result. It holds no pointers: the session
 * carries it through the segment unread, and it is checked when it comes back.
 */
typedef struct {
    char name[XP_RESULT_NAME_SIZE];
    xp_output_options_t options;
} xp_result_ticket_t;

/** Store a session's profile, and delete the oldest results beyond their share of the store. */
apr_status_t xp_result_save(const xp_settings_t *settings, const xp_result_ticket_t *ticket,
                            const xp_profile_t *profile, apr_pool_t *scratch);

/** Store why a session has no profile. Its URL then gives that reason, and `last` skips it. */
apr_status_t xp_result_save_failure(const xp_settings_t *settings,
                                    const xp_result_ticket_t *ticket, const char *event,
                                    const char *reason, apr_pool_t *scratch);

#endif
