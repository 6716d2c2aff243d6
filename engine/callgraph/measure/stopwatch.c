/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/measure/stopwatch.h"

/* About 20 µs: a hundred times the system call's cost, and less than any real wait. */
#define LONG_GAP_NS 20000
#define LONG_GAP_CYCLES 50000

static struct xp_stopwatch_mark mark(const xp_stopwatch_t *watch)
{
    struct xp_stopwatch_mark now;

    /* The system call comes first: the kernel may switch threads on its way back. */
    now.cpu_ns = xp_clock_read(CLOCK_THREAD_CPUTIME_ID);
    now.wall_ns = xp_clock_now();
    now.ticks = xp_stopwatch_ticks(watch);
    return now;
}

void xp_stopwatch_start(xp_stopwatch_t *watch)
{
    *watch = (xp_stopwatch_t){.counts_cycles = xp_arch_has_steady_cycles()};
    watch->long_gap = watch->counts_cycles ? LONG_GAP_CYCLES : LONG_GAP_NS;
    watch->first = watch->last = mark(watch);
    watch->ticks = watch->first.ticks;
}

static double pace(const struct xp_stopwatch_mark *from, const struct xp_stopwatch_mark *to)
{
    return to->ticks > from->ticks
               ? (double)(to->wall_ns - from->wall_ns) / (double)(to->ticks - from->ticks)
               : 0;
}

void xp_stopwatch_settle(xp_stopwatch_t *watch, uint64_t gap)
{
    struct xp_stopwatch_mark now = mark(watch);
    int64_t missing =
        (int64_t)(now.wall_ns - watch->last.wall_ns) - (int64_t)(now.cpu_ns - watch->last.cpu_ns);
    int64_t gap_ns;

    /* The call itself, and any switch in it, belongs to this gap. */
    if (now.ticks > watch->ticks) {
        gap += now.ticks - watch->ticks;
        watch->ticks = now.ticks;
    }
    gap_ns = (int64_t)((double)gap * pace(&watch->first, &now));
    if (missing > 0) {
        watch->away_ns += (uint64_t)(missing < gap_ns ? missing : gap_ns);
    }
    watch->last = now;
}

double xp_stopwatch_ns_per_tick(const xp_stopwatch_t *watch)
{
    struct xp_stopwatch_mark now = mark(watch);

    return pace(&watch->first, &now);
}
