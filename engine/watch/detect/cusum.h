/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DETECT_CUSUM_H
#define XP_WATCH_DETECT_CUSUM_H

#include "engine/watch/periods.h"

/*
 * Page's cumulative sum (CUSUM), the test behind "slower" and "failing".
 *
 * Each request adds evidence: the logarithm of how much likelier it is if something is wrong than
 * if nothing is. The sum never falls below zero, and the alarm is raised when it reaches a
 * threshold. The same sum with the signs turned then decides when the trouble is over.
 *
 * The requests of one moment are not independent: a stall of five seconds slows all of them. So
 * evidence is gathered in slices of time, and one slice can give only a fifth of the threshold.
 */

#define XP_SLICE_US (10 * XP_SECOND)

/** Chance alone reaches this less than once in e^16, or nine million, requests. */
#define XP_THRESHOLD 16.0

/** The least for an endpoint with few requests. */
#define XP_THRESHOLD_OF_QUIET 11.0

/** For a job that runs on a schedule. Its runs are few, so fewer false alarms are possible. */
#define XP_THRESHOLD_OF_SCHEDULED 6.0

typedef struct {
    double sum;
    double slice_sum;
    int64_t since_us; /* When the request began from which the sum has stayed above zero. */
    bool is_raised;
} xp_cusum_t;

void xp_cusum_add(xp_cusum_t *cusum, double evidence, int64_t start_us);

typedef enum {
    XP_SLICE_NORMAL,    /* The requests since `since_us` were normal, and can be learned from. */
    XP_SLICE_UNDECIDED, /* They are suspect, or the alarm is raised. */
    XP_SLICE_RECOVERED, /* The alarm has just been lowered. */
} xp_slice_result_t;

xp_slice_result_t xp_cusum_end_slice(xp_cusum_t *cusum, double threshold);

#endif
