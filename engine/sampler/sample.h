/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_SAMPLE_H
#define XP_SAMPLER_SAMPLE_H

#include "engine/sampler/runtime.h"
#include "engine/sampler/threads.h"

/* Taking a stack and sending it to the collector, within the session that this process is in. */

/**
 * For the control thread. Samples are taken from here until xp_sampling_close(). @return an errno
 */
int xp_sampling_open(xp_segment_t *segment, const xp_session_t *session);

/** Waits for the samples in progress, so that nothing touches the segment afterwards. */
void xp_sampling_close(void);

/** Stop sampling in a forked child, which has no control thread and no timers. */
void xp_sampling_forget(void);

/** Declare that the calling thread runs this runtime, whose frames then join its stacks. */
void xp_sampling_set_runtime(const xp_runtime_t *runtime);

/* The rest is async-signal-safe. */

/** The open session if its samples are of this kind, or NULL. */
const xp_session_t *xp_sampling_session(xp_source_kind_t kind);

/** The runtime that this thread runs, or NULL. */
const xp_runtime_t *xp_sampling_runtime(const xp_thread_t *thread);

/** Where a thread is. */
typedef struct {
    xp_registers_t registers; /**< With none known, only script frames are taken. */
    uintptr_t callee;         /**< A function to add as the innermost frame, or 0. */
} xp_position_t;

/**
 * Sample the calling thread. If there is no room, the sample is counted as dropped. Keeps errno.
 */
void xp_sample_self(const xp_thread_t *thread, const xp_position_t *position, xp_weight_t weight);

/** The same from a wrapper around `callee`. */
void xp_sample_call(const xp_thread_t *thread, uintptr_t callee, const xp_call_site_t *site,
                    xp_weight_t weight);

/** Take another thread's stack. The caller must discard it if that thread ran meanwhile. */
bool xp_sample_other(xp_record_t *record, const xp_thread_t *thread, const xp_position_t *position);

/** For the control thread: send what xp_sample_other took. */
void xp_sample_send(xp_record_t *record, xp_weight_t weight);

/** Reset the thread's own counters the first time that it meets a session. True if it did. */
bool xp_sample_prepare_self(xp_thread_t *thread, const xp_session_t *session);

#endif
