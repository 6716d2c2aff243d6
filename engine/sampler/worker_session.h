/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_WORKER_SESSION_H
#define XP_SAMPLER_WORKER_SESSION_H

#include "engine/sampler/threads.h"

/*
 * Joins and leaves sessions for this process. Call these on the control thread, or before it
 * exists.
 */

/**
 * Join a session that has begun, do what is due in it, or leave it at its deadline.
 * @return when to call again, on the monotonic clock; 0 for at the next wakeup
 */
uint64_t xp_worker_session_update(xp_segment_t *segment);

/** Undo every timer, counter and wrapper of the session, if there is one. */
void xp_worker_session_leave(void);

/** For a thread that has just set its `work`: whether it must wake the control thread. */
bool xp_worker_session_needs_waking(const xp_thread_t *thread);

#endif
