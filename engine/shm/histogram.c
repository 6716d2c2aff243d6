/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/histogram.h"

#include <math.h>
#include <string.h>

static uint32_t take(_Atomic uint32_t *counter)
{
    /* Most are zero, and a load leaves their cache lines with the writers. */
    return atomic_load_explicit(counter, memory_order_relaxed)
               ? atomic_exchange_explicit(counter, 0, memory_order_relaxed)
               : 0;
}

void xp_histogram_take(xp_distribution_t *distribution, xp_histogram_t *histogram)
{
    memset(distribution, 0, sizeof *distribution);
    for (int shard = 0; shard < XP_HISTOGRAM_SHARDS; shard++) {
        distribution->skipped += take(&histogram->shards[shard].skipped);
        for (int bucket = 0; bucket < XP_HISTOGRAM_BUCKETS; bucket++) {
            uint32_t count = take(&histogram->shards[shard].buckets[bucket]);

            distribution->buckets[bucket] += count;
            distribution->count += count;
        }
    }
}

uint64_t xp_histogram_bucket_start(unsigned bucket)
{
    unsigned octave = bucket / XP_HISTOGRAM_STEPS;
    uint64_t step = bucket % XP_HISTOGRAM_STEPS;
    unsigned shift = XP_HISTOGRAM_LINEAR_BITS - XP_HISTOGRAM_STEP_BITS;

    return octave == 0 ? step << shift : (XP_HISTOGRAM_STEPS + step) << (shift + octave - 1);
}

static double middle(unsigned bucket)
{
    return (double)(xp_histogram_bucket_start(bucket) + xp_histogram_bucket_start(bucket + 1)) / 2;
}

double xp_distribution_quantile(const xp_distribution_t *distribution, double share)
{
    /* 0.9 × 10 is a hair above 9 in binary, and must not become rank 10. */
    double rank = fmax(1, ceil(share * (double)distribution->count - 1e-6));
    uint64_t seen = 0;

    for (unsigned bucket = 0; bucket < XP_HISTOGRAM_BUCKETS; bucket++) {
        seen += distribution->buckets[bucket];
        if ((double)seen >= rank) {
            return middle(bucket);
        }
    }
    return 0;
}

double xp_distribution_mean(const xp_distribution_t *distribution)
{
    double sum = 0;

    for (unsigned bucket = 0; bucket < XP_HISTOGRAM_BUCKETS; bucket++) {
        sum += middle(bucket) * (double)distribution->buckets[bucket];
    }
    return distribution->count ? sum / (double)distribution->count : 0;
}

double xp_distribution_deviation(const xp_distribution_t *distribution)
{
    double mean = xp_distribution_mean(distribution);
    double squares = 0;

    for (unsigned bucket = 0; bucket < XP_HISTOGRAM_BUCKETS; bucket++) {
        double distance = middle(bucket) - mean;

        squares += distance * distance * (double)distribution->buckets[bucket];
    }
    return distribution->count ? sqrt(squares / (double)distribution->count) : 0;
}
