/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_SESSION_H
#define XP_SAMPLER_SESSION_H

#include "engine/sampler/results.h"
#include "engine/sampler/event.h"
#include "engine/shm/segment.h"

/*
 * A server runs one /prof session at a time. It is a record in the segment with a deadline, and no
 * process owns it. Every worker samples itself until the deadline. The collector then stores the
 * result under the name in the session's ticket, and ends the session. If no collector does, the
 * session expires.
 */

#define XP_SESSION_MAX_SECONDS 3600u
#define XP_SESSION_MAX_DEPTH 2048u
#define XP_SESSION_MAX_BUFSIZE 400000u
#define XP_SESSION_MAX_INTERVAL UINT64_C(1000000000000)

/** Zero means the default; values out of range are brought into it. */
typedef struct {
    uint32_t event;    /**< For xp_event_at. */
    uint32_t seconds;  /**< Default 10. */
    uint64_t interval; /**< In the event's unit. */
    uint32_t depth;    /**< jstackdepth: how many innermost frames of a stack are kept. */
    uint32_t bufsize;  /**< Frames in the result's tree; samples that need more are dropped. */
    int32_t pid;       /**< Sample only this worker. */
    uint32_t threads;  /**< Not 0: each stack begins with its thread. */
} xp_session_options_t;

typedef struct {
    uint32_t number;              /**< Differs from that of the session before. Never 0. */
    uint32_t stopped_ms;          /**< How long it had run when it was stopped early, or 0. */
    xp_session_options_t options; /**< With defaults and limits applied. */
    apr_time_t start;
    uint64_t start_ns; /**< On the monotonic clock. */
    xp_result_ticket_t ticket;
} xp_session_t;

/**
 * Start a session and wake every worker. The caller holds the global mutex; this is quick.
 * @param session  the new session, or with APR_EBUSY the one that runs
 * @param reason   a sentence for the user, on any failure
 * @return APR_EINVAL if pid is not one of this server's workers; APR_EBUSY if a session runs;
 *         APR_ENOTIMPL if the event cannot be counted
 */
apr_status_t xp_session_start(xp_session_t *session, const char **reason, xp_segment_t *segment,
                              const xp_session_options_t *options, const xp_result_ticket_t *ticket,
                              apr_pool_t *pool);

/** Copy the session that is sampling or whose result is yet to be stored. Takes no lock. */
bool xp_session_current(xp_session_t *session, xp_segment_t *segment);

/** The same, also once it has expired: a late collector still stores its result. */
bool xp_session_read(xp_session_t *session, xp_segment_t *segment);

/** Move the deadline to now. The result keeps what was sampled so far. Takes no lock. */
void xp_session_stop(xp_segment_t *segment, const xp_session_t *session);

/** Shorten a copy of a session if it was stopped, even if it has ended since. */
void xp_session_note_stop(xp_session_t *session, xp_segment_t *segment);

static inline uint64_t xp_session_length_ns(const xp_session_t *session)
{
    uint64_t planned = session->options.seconds * XP_NS_PER_SECOND;
    uint64_t stopped = session->stopped_ms * XP_NS_PER_MS;

    return stopped != 0 && stopped < planned ? stopped : planned;
}

static inline uint64_t xp_session_deadline(const xp_session_t *session)
{
    return session->start_ns + xp_session_length_ns(session);
}

/** How long the session still samples; 0 once it only waits for its result. */
uint64_t xp_session_remaining_ns(const xp_session_t *session);

/** For the collector, once the result is stored. Does nothing if a later session has begun. */
void xp_session_end(xp_segment_t *segment, const xp_session_t *session);

#endif
