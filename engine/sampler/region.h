/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_REGION_H
#define XP_SAMPLER_REGION_H

#include "engine/sampler/library.h"
#include "engine/sampler/session.h"
#include "engine/shm/ring.h"

#define XP_SAMPLER_MAX_WORKERS 8192
#define XP_SAMPLER_RING_OFFSET (512 * XP_KIB)

/** The workers' counts for the current session. */
typedef struct {
    _Atomic uint64_t samples; /**< Taken, whether or not they reached the collector. */
    _Atomic uint32_t joined;
    _Atomic uint32_t left;
    _Atomic uint32_t failures;  /**< Threads or processes that could not be sampled. */
    _Atomic int32_t last_error; /**< The errno of one of those. */
} xp_session_tally_t;

/** The start of XP_REGION_SAMPLER. The ring of samples fills the rest. */
typedef struct {
    _Atomic uint32_t wakeup;   /**< A futex that every control thread waits on. */
    _Atomic uint64_t checksum; /**< The hash of `session`, or 0 if no session is published. */
    _Atomic uint64_t stop;     /**< A stopped session's number, and below it its `stopped_ms`. */
    xp_session_t session;
    _Alignas(64) xp_session_tally_t tally;
    _Alignas(64) _Atomic int32_t workers[XP_SAMPLER_MAX_WORKERS];
    xp_library_table_t libraries;
} xp_sampler_region_t;

static inline xp_sampler_region_t *xp_sampler_region(xp_segment_t *segment)
{
    return xp_segment_region(segment, XP_REGION_SAMPLER);
}

xp_ring_t xp_sampler_ring(xp_segment_t *segment);

/*
 * Waking the control threads. A thread reads `wakeup`, looks for work, and then waits with the
 * value that it read. A wakeup in between changes the word, so none is missed.
 */

void xp_wakeup_all(xp_sampler_region_t *region);

/** Wake this process's control thread, and few others. Async-signal-safe. */
void xp_wakeup_own(xp_sampler_region_t *region);

/** @param until_ns on the monotonic clock; 0 waits without a time limit */
void xp_wakeup_wait(xp_sampler_region_t *region, uint32_t seen, uint64_t until_ns);

/* The list of processes that can be sampled. A new process may take a dead one's entry. */

void xp_workers_add_self(xp_sampler_region_t *region);
void xp_workers_remove_self(xp_sampler_region_t *region);
bool xp_workers_contain(xp_sampler_region_t *region, int32_t pid);

#endif
