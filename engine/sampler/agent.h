/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_AGENT_H
#define XP_SAMPLER_AGENT_H

#include "engine/sampler/runtime.h"

/*
 * A worker process's part in sessions: one control thread that sleeps on the segment's bell, and
 * arms timers, counters and wrappers on the other threads while a session runs. Without a session
 * it never wakes. A forked child has no agent.
 */

/**
 * Start the agent, unless it runs. Call it on the main thread before any worker thread is made, as
 * they inherit its signal mask. From then on this shared object stays loaded.
 * @param segment  must stay mapped until xp_agent_stop
 * @return an errno
 */
int xp_agent_start(xp_segment_t *segment);

/**
 * Leave any session and end the control thread.
 * @param exiting  wait only briefly: httpd exits from signal handlers, which may have interrupted
 *                 something that the control thread waits for
 */
void xp_agent_stop(bool exiting);

/**
 * The calling thread serves a request from now on, which makes it count in wall sessions.
 * @param work  identifies the request
 * @return for xp_agent_end_work; may be NULL
 */
struct xp_thread_t *xp_agent_begin_work(const void *work);

/** On any thread. Does nothing if that thread has since begun other work. */
void xp_agent_end_work(struct xp_thread_t *thread, const void *work);

/**
 * Keep this shared object mapped until the process ends: PHP unloads its extensions before that,
 * while a wrapper or a runtime in it may still be called. Never in a parent that reloads it.
 */
void xp_agent_stay_loaded(void);

/** This copy of the engine's side of the link with PHP. */
extern const xp_sampler_link_t xp_agent_link;

#endif
