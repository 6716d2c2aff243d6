/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/budget.h"

bool xp_budget_settle(xp_budget_t *budget, uint64_t now_ns)
{
    uint64_t before = atomic_exchange(&budget->settled_at, now_ns);
    uint64_t earned = now_ns > before ? (now_ns - before) / 100 * XP_BUDGET_PERCENT : 0;
    uint64_t debt = budget->debt_ns;

    /* Elapsed time reduces the debt, but never below zero, so idling saves up nothing. */
    debt = (debt > earned ? debt - earned : 0) + atomic_exchange(&budget->unsettled_ns, 0);
    budget->debt_ns = debt > XP_BUDGET_BURST_NS ? 0 : debt;
    return debt <= XP_BUDGET_BURST_NS;
}
