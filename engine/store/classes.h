/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_CLASSES_H
#define XP_STORE_CLASSES_H

#include "engine/trace/analysis/summary.h"

/** How readily a full store gives a trace up. The numbers are stored: add, never change. */
typedef enum {
    XP_CLASS_ROUTINE = 0,
    XP_CLASS_CLIENT_ERROR = 1,   /* These go first. */
    XP_CLASS_SLOW_OR_FAILED = 2, /* These go last. */
    XP_CLASS_COUNT
} xp_trace_class_t;

/** A 4xx without PHP is slow only because of its client, as in a timeout of 408. */
static inline xp_trace_class_t xp_trace_class(const xp_summary_t *summary, int64_t slow_us)
{
    bool is_client_error = summary->status >= 400;
    bool is_slow = summary->duration_us >= slow_us && !summary->stream &&
                   (summary->has_php || !is_client_error);

    if (is_slow || xp_summary_failed(summary)) {
        return XP_CLASS_SLOW_OR_FAILED;
    }
    return is_client_error ? XP_CLASS_CLIENT_ERROR : XP_CLASS_ROUTINE;
}

/** How far back the stored traces of one class reach. Times are Unix microseconds. */
typedef struct {
    int64_t oldest_us;  /* the start of the oldest trace; 0 if there is none */
    int64_t thinned_us; /* the start of the latest trace that was given up for room; 0 if none */
} xp_reach_t;

#endif
