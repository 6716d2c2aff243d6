/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DETECT_SCHEDULE_H
#define XP_WATCH_DETECT_SCHEDULE_H

#include "engine/watch/periods.h"

/* Learns whether a job runs on a schedule, and says when it has stopped. */

#define XP_SCHEDULE_GAPS 5

typedef struct {
    int64_t last_start_us;
    int64_t last_duration_us;
    int64_t unseen_us;                 /* Until then it may have run without our seeing it. */
    int64_t gaps_us[XP_SCHEDULE_GAPS]; /* Between the latest starts, newest first. */
    int64_t period_us;                 /* 0 if it has no schedule. */

    /* The two longest pauses after which it went on. A pause that recurs, as at night, is normal.
     */
    int64_t longest_pause_us;
    int64_t second_pause_us;
} xp_schedule_t;

void xp_schedule_note_run(xp_schedule_t *schedule, int64_t start_us, int64_t duration_us);

bool xp_schedule_is_missed(const xp_schedule_t *schedule, int64_t now_us);

#endif
