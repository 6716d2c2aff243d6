/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_UPKEEP_H
#define XP_WATCH_UPKEEP_H

#include "engine/watch/budget.h"
#include "engine/watch/explain/period.h"
#include "engine/watch/records/records.h"

/* The work on records that can wait: verdicts, and evidence that has reached the store's age. */

typedef struct {
    xp_records_t *records;
    xp_source_t source; /* Without a pool or a deadline. */
    xp_budget_t budget;
    uint64_t revision; /* Of the records, when nothing was due before `next_us`. */
    int64_t next_us;
    int64_t looked_us;
} xp_upkeep_t;

/** For one thread, every second. It does at most one thing. */
void xp_upkeep_run(xp_upkeep_t *upkeep, int64_t now_us, apr_pool_t *scratch);

#endif
