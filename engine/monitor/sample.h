/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_SAMPLE_H
#define XP_MONITOR_SAMPLE_H

#include "engine/shm/histogram.h"

typedef enum {
    XP_STAT_MIN,
    XP_STAT_P25,
    XP_STAT_P50,
    XP_STAT_P75,
    XP_STAT_P90,
    XP_STAT_P99,
    XP_STAT_P9999999,
    XP_STAT_MAX,
    XP_STAT_MEAN,
    XP_STAT_STDDEV,
    XP_STAT_COUNT
} xp_stat_t;

/** Two to an octave, from 1 µs to 12 s. The last holds all that is longer. */
#define XP_SAMPLE_BINS 49

/** One second of a latency monitor. */
typedef struct {
    uint32_t count;
    uint32_t unmatched; /* Calls that failed retmatch; they are in nothing else here. */
    float stats_us[XP_STAT_COUNT];
    uint32_t bins[XP_SAMPLE_BINS];
} xp_sample_t;

void xp_sample_summarize(xp_sample_t *sample, const xp_distribution_t *distribution);

/** Where a bin ends, in microseconds. The last one does not. */
double xp_sample_bin_end_us(int bin);

#endif
