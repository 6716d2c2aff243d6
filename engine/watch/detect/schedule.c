/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/schedule.h"

#include <string.h>

/* cron's shortest period is a minute. What recurs faster is a queue, which may well run empty. */
#define MIN_PERIOD_US (50 * XP_SECOND)

/* @return the mean gap, or 0 unless all gaps are within a quarter of each other */
static int64_t even_gap(const xp_schedule_t *schedule)
{
    int64_t least = INT64_MAX;
    int64_t most = 0;
    int64_t sum = 0;

    for (int i = 0; i < XP_SCHEDULE_GAPS; i++) {
        least = xp_least(least, schedule->gaps_us[i]);
        most = xp_most(most, schedule->gaps_us[i]);
        sum += schedule->gaps_us[i];
    }
    return least >= MIN_PERIOD_US && most - least <= least / 4 ? sum / XP_SCHEDULE_GAPS : 0;
}

/* Two runs may be skipped, but an hourly or daily job is missed sooner. */
static int64_t tolerated_gap(const xp_schedule_t *schedule)
{
    int64_t period = schedule->period_us;

    return period + xp_least(period * 5 / 2, xp_most(XP_HOUR, period / 10));
}

static void note_pause(xp_schedule_t *schedule, int64_t pause_us)
{
    schedule->second_pause_us =
        xp_most(schedule->second_pause_us, xp_least(schedule->longest_pause_us, pause_us));
    schedule->longest_pause_us = xp_most(schedule->longest_pause_us, pause_us);
}

void xp_schedule_note_run(xp_schedule_t *schedule, int64_t start_us, int64_t duration_us)
{
    int64_t gap_us = schedule->last_start_us > 0 ? start_us - schedule->last_start_us : 0;

    if ((schedule->period_us > 0 || even_gap(schedule) > 0) && gap_us > tolerated_gap(schedule) &&
        schedule->unseen_us < schedule->last_start_us) {
        note_pause(schedule, gap_us);
    }
    memmove(&schedule->gaps_us[1], &schedule->gaps_us[0],
            (XP_SCHEDULE_GAPS - 1) * sizeof *schedule->gaps_us);
    schedule->gaps_us[0] = xp_most(gap_us, 0);
    schedule->last_start_us = start_us;
    schedule->last_duration_us = duration_us;

    /* Jobs that follow each other without rest come from a queue too. */
    if (duration_us > gap_us * 9 / 10) {
        schedule->period_us = 0;
    } else if (even_gap(schedule) > 0) {
        schedule->period_us = even_gap(schedule);
    }
}

bool xp_schedule_is_missed(const xp_schedule_t *schedule, int64_t now_us)
{
    int64_t tolerated_us =
        xp_most(tolerated_gap(schedule), schedule->second_pause_us + schedule->period_us);

    /* A run is seen only when it ends. */
    return schedule->period_us > 0 &&
           now_us - xp_most(schedule->last_start_us, schedule->unseen_us) >
               tolerated_us + schedule->last_duration_us;
}
