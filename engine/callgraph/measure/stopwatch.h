/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_MEASURE_STOPWATCH_H
#define XP_CALLGRAPH_MEASURE_STOPWATCH_H

#include <stdbool.h>

#include "engine/arch/arch.h"
#include "engine/base/clock.h"

/*
 * Wall time and time off the CPU for one thread, cheap enough to read at every call and return.
 *
 * Reading the thread's CPU clock takes a system call. But a thread that leaves the CPU stays off it
 * for a while. So that clock is read only after a long gap between two readings of wall time, and
 * any CPU time that is missing is charged to that gap.
 */
typedef struct {
    uint64_t ticks;   /* The last reading of wall time, in the unit of xp_stopwatch_ns_per_tick. */
    uint64_t away_ns; /* Time off the CPU, up to that reading. */
    bool counts_cycles;
    uint64_t long_gap;
    struct xp_stopwatch_mark {
        uint64_t ticks;
        uint64_t wall_ns;
        uint64_t cpu_ns;
    } first, last;
} xp_stopwatch_t;

void xp_stopwatch_start(xp_stopwatch_t *watch);

/** For xp_stopwatch_read. */
void xp_stopwatch_settle(xp_stopwatch_t *watch, uint64_t gap);

static inline uint64_t xp_stopwatch_ticks(const xp_stopwatch_t *watch)
{
    return watch->counts_cycles ? XP_ARCH_CYCLES() : xp_clock_now();
}

/** Brings `ticks` and `away_ns` up to date. Neither ever goes back. */
static inline void xp_stopwatch_read(xp_stopwatch_t *watch)
{
    uint64_t now = xp_stopwatch_ticks(watch);

    if (now > watch->ticks) {
        uint64_t gap = now - watch->ticks;

        watch->ticks = now;
        if (gap > watch->long_gap) {
            xp_stopwatch_settle(watch, gap);
        }
    }
}

/** Measured from the start until now. */
double xp_stopwatch_ns_per_tick(const xp_stopwatch_t *watch);

#endif
