/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_ALLOWANCE_H
#define XP_BASE_ALLOWANCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * The time and memory that the calling thread may spend. An httpd worker has an allowance while it
 * serves one of the profiler's routes. Code that can run long, wait or grow large asks here, and
 * so needs to know nothing of httpd. A thread without an allowance has only its deadlines.
 */
typedef struct xp_allowance_t xp_allowance_t;
struct xp_allowance_t {
    /** May sleep, until the deadline at most, so that other requests have the CPU. */
    bool (*may_compute)(xp_allowance_t *allowance, uint64_t deadline_ns);
    bool (*may_wait)(xp_allowance_t *allowance);
    /** Whether the thread may hold this many bytes in all. */
    bool (*may_hold)(xp_allowance_t *allowance, size_t bytes);
    size_t bytes; /* Held now, through the functions below. */
};

/** For work that has no time limit of its own. */
#define XP_NO_DEADLINE UINT64_MAX

/** Give the calling thread an allowance, or with NULL take it away. */
void xp_allowance_set(xp_allowance_t *allowance);

/**
 * Ask every few milliseconds of long work, and hold no lock meanwhile.
 * @param deadline_ns on xp_clock_now()'s clock
 * @return false past the deadline, or if the work must be given up
 */
bool xp_allowance_may_compute(uint64_t deadline_ns);

/** Ask several times a second while waiting for another process. @return false to give up */
bool xp_allowance_may_wait(void);

/** Count memory that is about to come from the request's pool. @return false if it is too much */
bool xp_allowance_claim(size_t size);

/** realloc() for a block that can grow large. @return NULL also if the allowance is spent */
void *xp_allowance_realloc(void *block, size_t size);

void xp_allowance_free(void *block);

#endif
