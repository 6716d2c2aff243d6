/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_TOTALS_STATS_H
#define XP_TRACE_TOTALS_STATS_H

#include "engine/encoding/record.h"
#include "engine/trace/analysis/digest.h"

#define XP_STATS_CLASS_BITS 6

/** The sums over a set of requests. All zero is the empty set. It grows in its owner's pool. */
typedef struct {
    int64_t count;
    int64_t errors;
    int64_t streams; /* Event streams. They are in the counts above, and in no time below. */
    int64_t total_us;
    int64_t max_us;
    int64_t max_memory; /* the highest peak of any request, in bytes */
    int64_t layer_us[XP_LAYER_COUNT];

    /* Durations, in 64 buckets to an octave. Only the range in use is held. */
    int64_t *buckets;
    size_t first_bucket;
    size_t bucket_count;
} xp_stats_t;

/** @param weight how many requests this one stands for */
void xp_stats_add(xp_stats_t *stats, const xp_summary_t *summary, int64_t weight, apr_pool_t *pool);

/** Add to the durations alone. @param class from xp_duration_class(…, XP_STATS_CLASS_BITS) */
void xp_stats_add_class(xp_stats_t *stats, size_t class, int64_t count, apr_pool_t *pool);

void xp_stats_merge(xp_stats_t *stats, const xp_stats_t *other, apr_pool_t *pool);

/** @return 0 for the empty set */
int64_t xp_stats_mean(const xp_stats_t *stats);

/** By nearest rank, within 1%. @return 0 for the empty set */
int64_t xp_stats_percentile(const xp_stats_t *stats, int percent);

void xp_stats_put(xp_encoder_t *encoder, const xp_stats_t *stats);

/** Read stored stats and merge them in. */
void xp_stats_absorb(xp_stats_t *stats, xp_decoder_t *decoder, apr_pool_t *pool);

/**
 * A duration's class, with 2^bits classes to an octave. It never falls as the duration grows.
 * Classes are stored, so this must not change.
 */
size_t xp_duration_class(int64_t duration_us, unsigned bits);

/** The total_us that xp_stats_absorb() would add. */
int64_t xp_stats_peek_total(xp_decoder_t decoder);

#endif
