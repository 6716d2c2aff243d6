/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_ALERTS_RECEIVER_H
#define XP_WATCH_ALERTS_RECEIVER_H

#include <apr_tables.h>

#include "engine/base/problem.h"

#define XP_MAX_RECEIVERS 8

typedef enum {
    XP_FORMAT_JSON,
    XP_FORMAT_SLACK,
    XP_FORMAT_DISCORD,
    XP_FORMAT_TEAMS,
    XP_FORMAT_ALERTMANAGER,
    XP_FORMAT_MAIL,
} xp_alert_format_t;

/** What one XProfAlert says. Messages name a receiver by its number and format alone. */
typedef struct {
    const char *url; /* A secret. */
    const char *key; /* Stays the same when the directives are reordered, or a password changes. */
    bool has_password;
    xp_alert_format_t format;
    const char *link; /* The dashboard's address, ending in a slash; or NULL. */
    const char *from;
    apr_array_header_t *to; /* const char * */
} xp_receiver_t;

const char *xp_alert_format_name(xp_alert_format_t format);

/** @return false, with a problem that repeats no argument */
bool xp_receiver_parse(xp_receiver_t *receiver, xp_problem_t *problem, char *const *arguments,
                       int count, apr_pool_t *pool);

#endif
