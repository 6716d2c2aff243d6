/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_THREADS_H
#define XP_SAMPLER_THREADS_H

#include <stdatomic.h>

#include "engine/sampler/record.h"
#include "engine/arch/arch.h"

/*
 * A table of this process's threads. It avoids thread-local variables: the dynamic model may
 * allocate in a signal handler, and the static model can run out of room when httpd reloads the
 * module.
 */

#define XP_MAX_THREADS 2048

/** Limits a thread's rate of samples, by doubling the interval that each stands for. */
typedef struct {
    uint64_t window_start_ns;
    uint32_t count;
    uint32_t doublings;
} xp_pace_t;

/** Note a sample, and return the interval until the next. Async-signal-safe. */
uint64_t xp_pace_next(xp_pace_t *pace, uint64_t interval);

/** A call that may block, published so that the control thread can take the caller's stack. */
typedef struct {
    _Atomic uint64_t since_ns; /**< 0 outside such a call. */
    _Atomic uintptr_t function, ip, sp, bp;
} xp_wait_t;

/** Slots are reused and never freed, so a stale pointer to one is harmless. */
typedef struct xp_thread_t {
    _Atomic int tid;        /**< 0 in a free slot. */
    _Atomic uintptr_t work; /**< Identifies the request being served; 0 when idle. */
    _Atomic bool watched;   /**< The current session's source knows this thread. */
    _Atomic int counter;    /**< A perf event's descriptor, or -1. */
    _Atomic uint64_t owed;  /**< Wall ticks, to be charged to the next stack seen running. */
    xp_wait_t wait;
    char name[XP_THREAD_NAME_SIZE];

    /** Only the control thread uses these. */
    int timer; /**< The kernel's id, or -1. */
    xp_record_t *held;
    uint64_t held_cpu_ns;
    uint64_t held_since_ns;

    /** Only the thread itself and its signal handler use these. */
    uint32_t session; /**< What the members below were set up for. */
    bool muted;       /**< Inside the sampler, or an allocator that was counted already. */
    uint64_t random;
    int64_t countdown;
    uint64_t counted;
    uint64_t period;
    xp_pace_t pace;
} xp_thread_t;

/** Once, before any other call. @return an errno */
int xp_threads_init(void);

/** The caller's slot. NULL if it has none and none can be had without waiting. */
xp_thread_t *xp_thread_self(void);

/** Never count the calling thread's allocations or waits. */
void xp_thread_ignore_self(void);

/** The slot at `index`, free or not; NULL past the last that was ever used. Async-signal-safe. */
xp_thread_t *xp_thread_at(size_t index);
size_t xp_thread_index(const xp_thread_t *thread);

/* For the control thread. None of these allocates. */

/** Give a slot to each other thread that procfs lists. */
void xp_threads_discover(void);

/** Keep the slot for its thread while the source watches it. False if it is free. */
bool xp_thread_hold(xp_thread_t *thread);

/** Undo xp_thread_hold(), and free the slot if its thread has exited. */
void xp_thread_release(xp_thread_t *thread);

bool xp_thread_is_alive(const xp_thread_t *thread);

/** Read one of the thread's procfs files, such as "stat", as a string. */
bool xp_thread_read_file(char *text, size_t size, int tid, const char *file);

/** A number below `limit`, from the state of a small generator. Async-signal-safe. */
uint64_t xp_random_below(uint64_t *state, uint64_t limit);

#endif
