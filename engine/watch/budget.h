/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_BUDGET_H
#define XP_WATCH_BUDGET_H

#include <stdbool.h>

#include "engine/base/clock.h"

/*
 * Rations one thread's reading of the store. It may use three seconds of CPU at once, and after
 * that a twentieth of the time that passes. All zeros is a full budget.
 */

#define XP_BUDGET_BURST_NS (3 * XP_NS_PER_SECOND)
#define XP_BUDGET_DIVISOR 20

typedef struct {
    uint64_t owed_ns;
    uint64_t cpu_ns;
    uint64_t time_ns;
} xp_budget_t;

static inline bool xp_budget_allows(xp_budget_t *budget)
{
    uint64_t cpu_ns = xp_clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t time_ns = xp_clock_now();
    uint64_t owed_ns = budget->owed_ns + (cpu_ns - budget->cpu_ns);
    uint64_t earned_ns = (time_ns - budget->time_ns) / XP_BUDGET_DIVISOR;

    *budget = (xp_budget_t){owed_ns > earned_ns ? owed_ns - earned_ns : 0, cpu_ns, time_ns};
    return budget->owed_ns < XP_BUDGET_BURST_NS;
}

#endif
