/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_CLOCK_H
#define XP_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define XP_NS_PER_US UINT64_C(1000)
#define XP_NS_PER_MS UINT64_C(1000000)
#define XP_NS_PER_SECOND UINT64_C(1000000000)

/** Any POSIX clock, in nanoseconds. Safe in a signal handler. */
static inline uint64_t xp_clock_read(clockid_t clock)
{
    struct timespec now = {0, 0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * XP_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/** Nanoseconds on a clock that never jumps and that all processes share. */
static inline uint64_t xp_clock_now(void)
{
    return xp_clock_read(CLOCK_MONOTONIC);
}

/** The same clock as of the last kernel tick, at a fraction of the cost. */
static inline uint64_t xp_clock_coarse(void)
{
    return xp_clock_read(CLOCK_MONOTONIC_COARSE);
}

/** Unix time in microseconds. It can jump, so never subtract two readings. */
static inline int64_t xp_clock_wall_us(void)
{
    return (int64_t)(xp_clock_read(CLOCK_REALTIME) / XP_NS_PER_US);
}

#endif
