/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_PERIODS_H
#define XP_WATCH_PERIODS_H

#include <stdbool.h>
#include <stdint.h>

/* Watching goes by Unix time in microseconds, since what it learns outlasts reboots. */

#define XP_SECOND INT64_C(1000000)
#define XP_MINUTE (60 * XP_SECOND)
#define XP_HOUR (60 * XP_MINUTE)
#define XP_DAY (24 * XP_HOUR)

/** Also true if the clock was set back by more than the period, so that no timer is stuck. */
static inline bool xp_has_passed(int64_t period_us, int64_t since_us, int64_t now_us)
{
    return now_us - since_us >= period_us || since_us - now_us > period_us;
}

static inline int64_t xp_least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t xp_most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
