/* SPDX-License-Identifier: Apache-2.0 */
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "engine/monitor/sample.h"

#include <cmocka.h>

#define WRITERS 4
#define WRITES 200000

static xp_histogram_t histogram;
static xp_distribution_t taken;

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void assert_within_one_percent(double measured, double truth)
{
    if (fabs(measured - truth) > truth / 100) {
        fail_msg("%f is not within 1%% of %f", measured, truth);
    }
}

static void statistics_match_those_of_the_sorted_values(void **state)
{
    static const int percents[] = {0, 25, 50, 75, 90, 99, 100};
    unsigned short seed[3] = {1, 2, 3};
    double values[1000];

    (void)state;
    for (int round = 0; round < 300; round++) {
        int count = 1 + (int)(nrand48(seed) % 1000);
        double sum = 0;

        for (int i = 0; i < count; i++) {
            values[i] = floor(1e3 * pow(3.6e9, erand48(seed))); /* 1 µs to an hour. */
            xp_histogram_record(&histogram, (uint64_t)values[i]);
            sum += values[i];
        }
        qsort(values, (size_t)count, sizeof *values, ascending);
        xp_histogram_take(&taken, &histogram);
        assert_int_equal(taken.count, count);
        assert_within_one_percent(xp_distribution_mean(&taken), sum / count);
        for (size_t i = 0; i < sizeof percents / sizeof *percents; i++) {
            int rank = (percents[i] * count + 99) / 100;

            assert_within_one_percent(xp_distribution_quantile(&taken, percents[i] / 100.0),
                                      values[rank > 0 ? rank - 1 : 0]);
        }
    }
}

static void buckets_leave_no_gap(void **state)
{
    (void)state;
    for (unsigned bucket = 0; bucket < XP_HISTOGRAM_BUCKETS; bucket++) {
        assert_int_equal(xp_histogram_bucket(xp_histogram_bucket_start(bucket)), bucket);
        assert_int_equal(xp_histogram_bucket(xp_histogram_bucket_start(bucket + 1) - 1), bucket);
    }
    assert_int_equal(xp_histogram_bucket(UINT64_MAX), XP_HISTOGRAM_BUCKETS - 1);
}

static void a_sample_has_the_deviation_and_the_bins(void **state)
{
    xp_sample_t sample;

    (void)state;
    xp_histogram_record(&histogram, 1000000);
    xp_histogram_record(&histogram, 9000000);
    xp_histogram_skip(&histogram);
    xp_histogram_take(&taken, &histogram);
    xp_sample_summarize(&sample, &taken);
    assert_int_equal(sample.unmatched, 1);
    assert_within_one_percent(sample.stats_us[XP_STAT_STDDEV], 4000);
    for (int bin = 1; bin < XP_SAMPLE_BINS; bin++) {
        double start = xp_sample_bin_end_us(bin - 1);
        double end = xp_sample_bin_end_us(bin);

        assert_int_equal(sample.bins[bin],
                         (start <= 1000 && 1000 < end) + (start <= 9000 && 9000 < end));
    }
}

static void *write_many(void *finished)
{
    for (uint64_t i = 0; i < WRITES; i++) {
        xp_histogram_record(&histogram, i * 37);
    }
    ++*(_Atomic int *)finished;
    return NULL;
}

static void taking_amid_writers_loses_and_doubles_nothing(void **state)
{
    pthread_t writers[WRITERS];
    _Atomic int finished = 0;
    uint64_t total = 0;

    (void)state;
    for (int i = 0; i < WRITERS; i++) {
        assert_int_equal(pthread_create(&writers[i], NULL, write_many, (void *)&finished), 0);
    }
    for (int was_finished = 0; was_finished < WRITERS; total += taken.count) {
        was_finished = finished;
        xp_histogram_take(&taken, &histogram);
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(writers[i], NULL);
    }
    assert_int_equal(total, WRITERS * WRITES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statistics_match_those_of_the_sorted_values),
        cmocka_unit_test(buckets_leave_no_gap),
        cmocka_unit_test(a_sample_has_the_deviation_and_the_bins),
        cmocka_unit_test(taking_amid_writers_loses_and_doubles_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
