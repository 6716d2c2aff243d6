/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_AGENT_H
#define XP_SAMPLER_AGENT_H

#include "engine/sampler/runtime.h"

/*
 * The agent is what lets one worker process take part in /prof sessions. It is a single "control
 * thread", which sleeps on the segment's wakeup word. While a session runs, it arms timers,
 * counters and wrappers for the process's other threads. Without a session it never wakes. A forked
 * child has no agent.
 */

/**
 * Start the agent if it is not running. Call this on the main thread before any worker thread is
 * made, because they inherit its signal mask. From then on this shared object stays loaded.
 * @param segment must stay mapped until xp_agent_stop()
 * @return 0 or an errno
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
 * Keep this shared object mapped until the process ends. PHP unloads its extensions earlier, when a
 * wrapper in this object may still be called. Never call it in httpd's parent, which reloads the
 * module.
 */
void xp_agent_stay_loaded(void);

/** The functions through which the probe reaches this agent. See runtime.h. */
extern const xp_sampler_link_t xp_agent_link;

#endif
