/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_RESULTS_H
#define XP_SAMPLER_RESULTS_H

#include <apr_tables.h>

#include "engine/collector/service.h"
#include "engine/profile/output.h"

/*
 * Finished /prof sessions: one file each in the state directory's results/. Only the collector's
 * work thread writes them, by renaming a complete file into place, so any process may read.
 */

#define XP_RESULT_NAME_SIZE 64
/** Results take at most this percentage of XProfRetention's size, but the newest is kept. */
#define XP_RESULTS_SHARE_PERCENT 5
#define XP_RESULTS_MAX_COUNT 500

/**
 * The name and output options that the request which starts a session chooses for its result. It
 * travels through the segment, so it holds no pointers and is checked when it comes back.
 */
typedef struct {
    char name[XP_RESULT_NAME_SIZE];
    xp_output_options_t options;
} xp_result_ticket_t;

/** A stored result, without its profile. */
typedef struct {
    xp_result_ticket_t ticket;
    const char *event;
    const char *failure; /**< Why there is no profile, or NULL. */
    apr_time_t start;
    apr_time_t finished;
    uint64_t duration_ns;
    uint64_t samples;
    uint64_t dropped;
    uint64_t file_size;
} xp_result_t;

/** Give a ticket a new name. Names sort by time, such as 20261225-111401-page_faults-5f3a9c01. */
void xp_result_name(xp_result_ticket_t *ticket, const char *event, apr_time_t now);

/** Store a session's profile, and delete the oldest results beyond their share of the store. */
apr_status_t xp_result_save(const xp_settings_t *settings, const xp_result_ticket_t *ticket,
                            const xp_profile_t *profile, apr_pool_t *scratch);

/** Store why a session has no profile. Its URL then gives that reason, and `last` skips it. */
apr_status_t xp_result_save_failure(const xp_settings_t *settings, const xp_result_ticket_t *ticket,
                                    const char *event, const char *reason, apr_pool_t *scratch);

/**
 * @param profile NULL to read no more than the description; set to NULL for a failed session
 * @param name any text: one that no result could have is not looked for
 * @return APR_ENOENT; APR_EINVAL if the file is damaged; APR_ENOTIMPL if a later release wrote it
 */
apr_status_t xp_result_load(xp_result_t *result, xp_profile_t **profile,
                            const xp_settings_t *settings, const char *name, apr_pool_t *pool);

/** Every readable result, as xp_result_t, newest first. */
apr_array_header_t *xp_result_list(const xp_settings_t *settings, apr_pool_t *pool);

/** The newest result that has a profile. */
bool xp_result_last(xp_result_t *result, const xp_settings_t *settings, apr_pool_t *pool);

/** Deletes results as they outgrow XProfRetention. */
extern const xp_service_t xp_results_service;

#endif
