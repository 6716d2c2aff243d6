/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_HISTOGRAM_H
#define XP_SHM_HISTOGRAM_H

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

/*
 * Durations in log-linear buckets: 64 to an octave from 1 µs to 73 minutes, so that a bucket's
 * middle is within 0.8% of all that it holds. Below 1 µs they are 16 ns wide.
 */
enum {
    XP_HISTOGRAM_STEP_BITS = 6,
    XP_HISTOGRAM_STEPS = 1 << XP_HISTOGRAM_STEP_BITS,
    XP_HISTOGRAM_LINEAR_BITS = 10,
    XP_HISTOGRAM_OCTAVES = 32,
    XP_HISTOGRAM_BUCKETS = (XP_HISTOGRAM_OCTAVES + 1) * XP_HISTOGRAM_STEPS,
    XP_HISTOGRAM_SHARDS = 8,
};

/** Any process may record; one takes. Each CPU has a shard, so busy workers share no cache line. */
typedef struct {
    struct {
        _Alignas(64) _Atomic uint32_t skipped;
        _Atomic uint32_t buckets[XP_HISTOGRAM_BUCKETS];
    } shards[XP_HISTOGRAM_SHARDS];
} xp_histogram_t;

/** What was taken from a histogram, in private memory. */
typedef struct {
    uint64_t count;
    uint64_t skipped;
    uint64_t buckets[XP_HISTOGRAM_BUCKETS];
} xp_distribution_t;

static inline unsigned xp_histogram_bucket(uint64_t ns)
{
    if (ns < 1U << XP_HISTOGRAM_LINEAR_BITS) {
        return (unsigned)ns >> (XP_HISTOGRAM_LINEAR_BITS - XP_HISTOGRAM_STEP_BITS);
    }
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(ns);
    unsigned bucket = (top_bit - XP_HISTOGRAM_LINEAR_BITS) * XP_HISTOGRAM_STEPS +
                      (unsigned)(ns >> (top_bit - XP_HISTOGRAM_STEP_BITS));
    return bucket < XP_HISTOGRAM_BUCKETS ? bucket : XP_HISTOGRAM_BUCKETS - 1;
}

static inline unsigned xp_histogram_shard(void)
{
    return (unsigned)sched_getcpu() % XP_HISTOGRAM_SHARDS;
}

/** One atomic addition, so a writer that dies leaves nothing half done. */
static inline void xp_histogram_record(xp_histogram_t *histogram, uint64_t ns)
{
    atomic_fetch_add_explicit(
        &histogram->shards[xp_histogram_shard()].buckets[xp_histogram_bucket(ns)], 1,
        memory_order_relaxed);
}

/** Count an event that has no place in the distribution. */
static inline void xp_histogram_skip(xp_histogram_t *histogram)
{
    atomic_fetch_add_explicit(&histogram->shards[xp_histogram_shard()].skipped, 1,
                              memory_order_relaxed);
}

/** Empty the histogram. An event recorded meanwhile goes to this take or the next, never both. */
void xp_histogram_take(xp_distribution_t *distribution, xp_histogram_t *histogram);

/** The least duration of a bucket; XP_HISTOGRAM_BUCKETS gives the end of the last. */
uint64_t xp_histogram_bucket_start(unsigned bucket);

/* In nanoseconds; 0 for an empty distribution. */

/** The least value that at least this share of events do not exceed. 0 gives the minimum. */
double xp_distribution_quantile(const xp_distribution_t *distribution, double share);
double xp_distribution_mean(const xp_distribution_t *distribution);
double xp_distribution_deviation(const xp_distribution_t *distribution);

#endif
