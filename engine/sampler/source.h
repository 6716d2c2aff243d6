/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_SOURCE_H
#define XP_SAMPLER_SOURCE_H

#include <signal.h>

#include "engine/sampler/got.h"
#include "engine/sampler/sample.h"

/**
 * SIGPROF would end PHP's requests as timed out, and a real-time signal kills the process when its
 * queue overflows. SIGURG is ignored by default, so it is harmless even after the handler is
 * removed.
 */
#define XP_SAMPLE_SIGNAL SIGURG

/**
 * One way of deciding when to sample. Any member may be NULL. All but on_signal run on the control
 * thread, while the session is open. Those that return an int return an errno.
 */
typedef struct {
    /** The library functions to wrap during the session. */
    xp_got_hooks_t (*hooks)(void);

    int (*watch)(xp_thread_t *thread, const xp_session_t *session);

    /** Undo `watch`. It is called even if that failed. */
    void (*unwatch)(xp_thread_t *thread);

    /** Once per interval. @param ticks how many intervals have passed */
    void (*tick)(xp_thread_t *thread, const xp_session_t *session, uint64_t ticks);

    /** The thread's timer or counter has fired. In the signal handler, on that thread. */
    void (*on_signal)(xp_thread_t *thread, const xp_session_t *session, const siginfo_t *info,
                      const xp_position_t *position);
} xp_sample_source_t;

extern const xp_sample_source_t xp_cpu_source;
extern const xp_sample_source_t xp_wall_source;
extern const xp_sample_source_t xp_alloc_source;
extern const xp_sample_source_t xp_lock_source;
extern const xp_sample_source_t xp_perf_source;

/*
 * A timer on a thread's CPU time. It expires only while the thread runs, and the kernel signals on
 * the way back to user mode, so it never interrupts a sleep. It has the resolution of a kernel
 * tick.
 */

int xp_cpu_timer_create(xp_thread_t *thread);

/** @param period_ns 0 fires once */
int xp_cpu_timer_set(const xp_thread_t *thread, uint64_t first_ns, uint64_t period_ns);

void xp_cpu_timer_delete(xp_thread_t *thread);

uint64_t xp_cpu_time_of(const xp_thread_t *thread);

/** Count bytes that the calling thread has allocated, if an alloc session is open. */
void xp_alloc_count(size_t bytes, uintptr_t function, const xp_call_site_t *site);

#endif
