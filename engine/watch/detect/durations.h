/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DETECT_DURATIONS_H
#define XP_WATCH_DETECT_DURATIONS_H

#include "engine/encoding/wire.h"

/*
 * How long one endpoint usually takes, and how much evidence of a slowdown one request gives.
 *
 * A request is judged by its rank among the usual ones, as in Wilcoxon's test. So the shape of the
 * distribution does not matter, and a request that takes a minute weighs no more than any other
 * that is slower than all before it. Its duration is first reduced by a margin, so that only a
 * slowdown beyond that margin gives evidence on average.
 */

/** Eight to an octave, from 128 microseconds to nine hours. */
#define XP_DURATION_BUCKETS 224

typedef struct {
    float usual[XP_DURATION_BUCKETS];  /* How many requests were in this bucket or a lower one. */
    float recent[XP_DURATION_BUCKETS]; /* Those not yet judged normal, in each bucket. */
    float scale;                       /* From a rank to evidence; 0 until something is learned. */
    float unscaled;                    /* Requests learned since the scale was found. */
} xp_durations_t;

/** Note a recent request. @return its evidence, for xp_cusum_add() */
double xp_durations_add(xp_durations_t *durations, int64_t duration_us);

/** Count the recent requests as usual. Older ones fade by the time since the last call. */
void xp_durations_learn(xp_durations_t *durations, int64_t elapsed_us);

void xp_durations_forget_recent(xp_durations_t *durations);

/** How many requests the usual durations rest on, after fading. */
static inline double xp_durations_known(const xp_durations_t *durations)
{
    return durations->usual[XP_DURATION_BUCKETS - 1];
}

double xp_durations_recent_count(const xp_durations_t *durations);

/* Medians, within 5%. */
int64_t xp_durations_usual_us(const xp_durations_t *durations);
int64_t xp_durations_recent_us(const xp_durations_t *durations);

void xp_durations_put(xp_buffer_t *out, const xp_durations_t *durations);
void xp_durations_get(xp_durations_t *durations, xp_wire_t *wire);

#endif
