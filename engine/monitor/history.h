/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_HISTORY_H
#define XP_MONITOR_HISTORY_H

#include "engine/collector/service.h"
#include "engine/monitor/table.h"

/** Closes each monitor's second. What is counted while no collector runs goes into the next. */
extern const xp_service_t xp_history_service;

/** Close the second that ended at `unix_time`, unless it is closed. For the collector alone. */
void xp_history_advance(xp_monitor_table_t *table, int64_t unix_time, uint64_t now_ns);

/** A monitor's closed seconds, oldest first. */
typedef struct {
    uint64_t first_tick;
    int64_t first_time;
    int count;
} xp_history_range_t;

/** The seconds that closed after that Unix time, at most the last XP_HISTORY_SECONDS. */
xp_history_range_t xp_history_since(const xp_monitor_table_t *table, const xp_monitor_t *monitor,
                                    int64_t unix_time);

/** The index, in a monitor's history, of a range's nth second. */
static inline size_t xp_history_index(const xp_history_range_t *range, int nth)
{
    return (range->first_tick + (uint64_t)nth) % XP_HISTORY_SLOTS;
}

#endif
