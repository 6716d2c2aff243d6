/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_BUDGET_H
#define XP_MONITOR_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>

#include "engine/base/clock.h"

/**
 * The part of a worker's time that monitors may take in the long run. A short burst may take more.
 */
#define XP_BUDGET_PERCENT 10
#define XP_BUDGET_BURST_NS XP_NS_PER_SECOND

/** A cost is elapsed time, so a huge one probably means that the process was preempted. */
#define XP_BUDGET_MAX_CHARGE_NS (XP_BUDGET_BURST_NS / 10)

/** What monitors have cost one process. Threads may race on it: a lost charge does no harm. */
typedef struct {
    _Atomic uint64_t unsettled_ns;
    _Atomic uint64_t debt_ns;
    _Atomic uint64_t settled_at;
} xp_budget_t;

/**
 * Deduct the allowance for the time gone by. @return false if overdrawn, which also clears the debt
 */
bool xp_budget_settle(xp_budget_t *budget, uint64_t now_ns);

/** @return false if overdrawn. It reads the clock only once in each millisecond spent. */
static inline bool xp_budget_spend(xp_budget_t *budget, uint64_t cost_ns)
{
    uint64_t unsettled = atomic_load_explicit(&budget->unsettled_ns, memory_order_relaxed) +
                         (cost_ns < XP_BUDGET_MAX_CHARGE_NS ? cost_ns : XP_BUDGET_MAX_CHARGE_NS);

    atomic_store_explicit(&budget->unsettled_ns, unsettled, memory_order_relaxed);
    return unsettled < XP_NS_PER_MS || xp_budget_settle(budget, xp_clock_now());
}

#endif
