/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_EXPIRY_CLOCK_H
#define XP_STORE_EXPIRY_CLOCK_H

#include "engine/base/clock.h"

/** The wall clock without its jumps ahead, since one of a week must not expire every record. */
typedef struct {
    int64_t wall_at_boot_us;
} xp_expiry_clock_t;

static inline int64_t xp_expiry_since_boot_us(void)
{
    return (int64_t)(xp_clock_read(CLOCK_BOOTTIME) / XP_NS_PER_US);
}

static inline xp_expiry_clock_t xp_expiry_clock_start(void)
{
    return (xp_expiry_clock_t){xp_clock_wall_us() - xp_expiry_since_boot_us()};
}

/** Unix time in microseconds. */
static inline int64_t xp_expiry_clock_read(xp_expiry_clock_t clock)
{
    int64_t wall_us = xp_clock_wall_us();
    int64_t steady_us = clock.wall_at_boot_us + xp_expiry_since_boot_us();

    return wall_us < steady_us ? wall_us : steady_us;
}

#endif
