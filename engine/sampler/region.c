/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/region.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The list of workers is a hash table, and a pid is sought in this many entries. */
#define WORKER_PLACES 64

_Static_assert(sizeof(xp_sampler_region_t) <= XP_SAMPLER_RING_OFFSET, "overlaps the ring");

xp_ring_t xp_sampler_ring(xp_segment_t *segment)
{
    return xp_ring_at((char *)xp_sampler_region(segment) + XP_SAMPLER_RING_OFFSET,
                      XP_SAMPLER_SIZE - XP_SAMPLER_RING_OFFSET);
}

static uint32_t own_bit(void)
{
    return 1U << ((unsigned)getpid() % 32);
}

static void wake(xp_sampler_region_t *region, uint32_t bits)
{
    atomic_fetch_add(&region->wakeup, 1);
    syscall(SYS_futex, &region->wakeup, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, bits);
}

void xp_wakeup_all(xp_sampler_region_t *region)
{
    wake(region, FUTEX_BITSET_MATCH_ANY);
}

void xp_wakeup_own(xp_sampler_region_t *region)
{
    wake(region, own_bit());
}

void xp_wakeup_wait(xp_sampler_region_t *region, uint32_t seen, uint64_t until_ns)
{
    struct timespec until = {(time_t)(until_ns / XP_NS_PER_SECOND),
                             (long)(until_ns % XP_NS_PER_SECOND)};

    syscall(SYS_futex, &region->wakeup, FUTEX_WAIT_BITSET, seen, until_ns ? &until : NULL, NULL,
            own_bit());
}

static _Atomic int32_t *place_of(xp_sampler_region_t *region, int32_t pid, uint32_t choice)
{
    return &region->workers[((uint32_t)pid * 31 + choice) % XP_SAMPLER_MAX_WORKERS];
}

/* Another pool's worker belongs to another user, so EPERM means alive too. */
static bool is_alive(int32_t pid)
{
    return pid > 1 && (kill(pid, 0) == 0 || errno == EPERM);
}

void xp_workers_add_self(xp_sampler_region_t *region)
{
    int32_t self = getpid();

    for (uint32_t choice = 0; choice < WORKER_PLACES; choice++) {
        _Atomic int32_t *place = place_of(region, self, choice);
        int32_t holder = atomic_load(place);

        if (holder == self ||
            (!is_alive(holder) && atomic_compare_exchange_strong(place, &holder, self))) {
            return;
        }
    }
}

void xp_workers_remove_self(xp_sampler_region_t *region)
{
    int32_t self = getpid();

    for (uint32_t choice = 0; choice < WORKER_PLACES; choice++) {
        int32_t holder = self;

        atomic_compare_exchange_strong(place_of(region, self, choice), &holder, 0);
    }
}

bool xp_workers_contain(xp_sampler_region_t *region, int32_t pid)
{
    for (uint32_t choice = 0; choice < WORKER_PLACES; choice++) {
        if (atomic_load(place_of(region, pid, choice)) == pid) {
            return is_alive(pid);
        }
    }
    return false;
}
