/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_SIGNAL_H
#define XP_WATCH_SIGNAL_H

#include "engine/watch/periods.h"

typedef enum {
    XP_SIGNAL_SATURATED,
    XP_SIGNAL_FAILING,
    XP_SIGNAL_NEW_ERROR,
    XP_SIGNAL_SLOWER,
    XP_SIGNAL_JOB_MISSED,
    XP_SIGNAL_KIND_COUNT
} xp_signal_kind_t;

/** An incident's `kind`. */
static inline const char *xp_signal_name(xp_signal_kind_t kind)
{
    static const char *const names[] = {"saturated", "failing", "new-error", "slower",
                                        "job-missed"};

    return names[kind];
}

/** What has been wrong for this long counts as normal from then on. */
#define XP_ACCEPTED_AFTER_US XP_DAY

/** One thing that is wrong at present. An incident is made of the signals that share a cause. */
typedef struct {
    uint64_t key; /* The same for as long as it lasts, across restarts. */
    xp_signal_kind_t kind;
    int64_t since_us;
    int64_t worse_since_us; /* When a slowdown became much worse still; 0 if it has not. */

    /* NULL if no request has come since the collector started: names are not saved. */
    const char *vhost;    /* "" for no site */
    const char *endpoint; /* "" for the whole site */
    int64_t origin;

    /* Median microseconds if slower, and shares if failing. A missed job's period is `before`. */
    double before;
    double after;
    uint64_t error_id; /* A new error's group. */
} xp_signal_t;

#endif
