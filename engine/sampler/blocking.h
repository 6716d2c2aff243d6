/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_BLOCKING_H
#define XP_SAMPLER_BLOCKING_H

#include "engine/sampler/got.h"
#include "engine/sampler/sample.h"

/* Wrappers around the library calls in which a thread can sleep. */

/**
 * In a wall session, each of these wrappers stores its caller's position in the thread's `wait`.
 */
xp_got_hooks_t xp_blocking_hooks(void);

/**
 * The calls that a signal would cut short. In a perf session, their wrappers block the sampling
 * signal until the call returns.
 */
xp_got_hooks_t xp_blocking_interruptible_hooks(void);

/** Each wrapped function takes at most six integers or pointers, and returns one. */
typedef long xp_blocking_function_t(long, ...);

void xp_wait_publish(xp_wait_t *wait, uintptr_t function, const xp_call_site_t *site);

/** @return when the call began, or 0 if the thread is in none */
uint64_t xp_wait_read(xp_position_t *position, xp_wait_t *wait);

/**
 * Open the file in which procfs shows the calling thread's system call. Do it before dropping
 * privileges, after which it cannot be opened. The file locates a sleeping thread without wrappers,
 * even in a call that began before the session.
 */
void xp_blocking_open_procfs(void);

/** Whether wall sessions need the wrappers, to see where this process's threads sleep. */
bool xp_blocking_needs_hooks(void);

/** Whether the thread is asleep. Its position has no registers if they cannot be learnt. */
bool xp_blocking_locate(xp_position_t *position, xp_thread_t *thread);

#endif
