/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_ACTIVITY_H
#define XP_PHP_TRACING_ACTIVITY_H

#include "engine/php/tracing/run.h"

/*
 * Something that a run does for a while: a query, a remote call, a wait or a span. All are
 * counted. The first of each kind are listed. After them only those that are slow or fail are
 * listed, and the rest are added up (sums.h).
 */

typedef struct xp_pending_call_t xp_pending_call_t;

/** Calls xp_activity_write(), and adds the redacted subject, system, operation and detail. */
typedef void xp_describe_fn(const xp_pending_call_t *activity, void *subject);

struct xp_pending_call_t {
    xp_call_kind_t kind;
    uint32_t key;     /* 0 while it is not listed */
    uint32_t stretch; /* tells whether a job has begun or ended since the activity began */
    uint64_t start_us;
    uint64_t counted_us;

    /* Set this to NULL if the activity outlives its subject. */
    xp_describe_fn *describe;
    void *subject;

    /* `describe` may set these if redaction hides whether the call repeats an earlier one. */
    bool is_compared;
    bool is_repeat;

    /* For sums.c. */
    uint32_t sum; /* 0 if no sum counts it */
    bool has_failed;
    uint64_t hits;
    uint64_t misses;
};

/** Start the call's XP_EVENT_CALL. Its strings follow. */
void xp_activity_write(const xp_pending_call_t *activity, bool is_prepared);

/** Begin it at the current stack, and show it in the slot. @param start_us 0 for now */
void xp_activity_begin(xp_pending_call_t *activity, xp_call_kind_t kind, uint64_t start_us,
                       xp_describe_fn *describe, void *subject);

typedef struct {
    uint64_t start_us; /* if not 0, replaces the one given at the beginning */
    uint64_t end_us;   /* 0 for now */
    uint32_t status;
    const char *error; /* redacted; NULL on success */
    uint64_t hits;     /* keys that a cache had */
    uint64_t misses;
} xp_outcome_t;

/** End it. It may be ended again later, which lengthens it. */
void xp_activity_end(xp_pending_call_t *activity, const xp_outcome_t *outcome);

/** Replace the texts of a call that has not yet ended, because more is known of it now. */
void xp_activity_describe_again(xp_pending_call_t *activity);

/** The time of the run's calls of one kind, so far. */
uint64_t xp_activity_total_us(xp_call_kind_t kind);

/** Write what the totals have gained, so that a long run that is watched or killed has them. */
void xp_activity_write_totals(void);

/** Around a call that may block and is no activity: shows its stack, and charges it its time. */
void xp_blocking_begin(void);
void xp_blocking_end(void);

#endif
