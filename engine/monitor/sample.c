/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/sample.h"

#include <string.h>

#define BUCKETS_PER_BIN (XP_HISTOGRAM_STEPS / 2)
#define NS_PER_US 1000.0

/* The first bin is the histogram's linear part, below 1 µs. */
static int bin_of(int bucket)
{
    int bin = bucket < XP_HISTOGRAM_STEPS ? 0 : bucket / BUCKETS_PER_BIN - 1;

    return bin < XP_SAMPLE_BINS ? bin : XP_SAMPLE_BINS - 1;
}

double xp_sample_bin_end_us(int bin)
{
    return (double)xp_histogram_bucket_start((unsigned)(bin + 2) * BUCKETS_PER_BIN) / NS_PER_US;
}

void xp_sample_summarize(xp_sample_t *sample, const xp_distribution_t *distribution)
{
    static const double shares[] = {
        [XP_STAT_MIN] = 0,
        [XP_STAT_P25] = 0.25,
        [XP_STAT_P50] = 0.5,
        [XP_STAT_P75] = 0.75,
        [XP_STAT_P90] = 0.9,
        [XP_STAT_P99] = 0.99,
        [XP_STAT_P9999999] = 0.9999999,
        [XP_STAT_MAX] = 1,
    };

    memset(sample, 0, sizeof *sample);
    sample->count = (uint32_t)distribution->count;
    sample->unmatched = (uint32_t)distribution->skipped;
    if (distribution->count == 0) {
        return;
    }
    for (size_t stat = 0; stat < sizeof shares / sizeof *shares; stat++) {
        sample->stats_us[stat] =
            (float)(xp_distribution_quantile(distribution, shares[stat]) / NS_PER_US);
    }
    sample->stats_us[XP_STAT_MEAN] = (float)(xp_distribution_mean(distribution) / NS_PER_US);
    sample->stats_us[XP_STAT_STDDEV] = (float)(xp_distribution_deviation(distribution) / NS_PER_US);
    for (int bucket = 0; bucket < XP_HISTOGRAM_BUCKETS; bucket++) {
        sample->bins[bin_of(bucket)] += (uint32_t)distribution->buckets[bucket];
    }
}
