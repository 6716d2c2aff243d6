/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/detector.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <apr_general.h>
#include <apr_strings.h>
#include <cmocka.h>

#define START_US (INT64_C(1767225600) * XP_SECOND)
#define MS INT64_C(1000)

static apr_pool_t *pool;
static apr_pool_t *scratch;
static xp_detector_t *detector;
static int64_t now_us;
static unsigned short seed[3];

/* The signals that any look has found since the last reset, and those of the latest look. */
static int ever[XP_SIGNAL_KIND_COUNT];
static int latest[XP_SIGNAL_KIND_COUNT];
static int64_t worse_since_us;

static int set_up(void **state)
{
    (void)state;
    apr_pool_clear(pool);
    apr_pool_create(&scratch, pool);
    detector = xp_detector_create(pool);
    now_us = START_US;
    seed[0] = seed[1] = seed[2] = 1;
    for (int kind = 0; kind < XP_SIGNAL_KIND_COUNT; kind++) {
        ever[kind] = latest[kind] = 0;
    }
    return 0;
}

static void pass(int64_t period_us)
{
    for (int64_t end_us = now_us + period_us; now_us < end_us; apr_pool_clear(scratch)) {
        now_us = xp_least(end_us, now_us + XP_MINUTE);

        const apr_array_header_t *signals = xp_detector_signals(detector, now_us, scratch);
        for (int kind = 0; kind < XP_SIGNAL_KIND_COUNT; kind++) {
            latest[kind] = 0;
        }
        for (int i = 0; i < signals->nelts; i++) {
            ever[XP_AT(signals, i, xp_signal_t)->kind]++;
            latest[XP_AT(signals, i, xp_signal_t)->kind]++;
            worse_since_us = XP_AT(signals, i, xp_signal_t)->worse_since_us;
        }
    }
}

static void add(xp_summary_t summary)
{
    summary.start_us = now_us - summary.duration_us;
    summary.has_php = true;
    summary.vhost = "shop";
    summary.endpoint = summary.endpoint != NULL ? summary.endpoint : "GET /";
    xp_detector_add(detector, &(xp_digest_t){.summary = summary}, now_us);
}

/* Two requests a second, which vary by a fifth. */
static void serve(int seconds, int64_t duration_us)
{
    for (int i = 0; i < 2 * seconds; i++) {
        add((xp_summary_t){.duration_us =
                               (int64_t)((double)duration_us * (0.8 + 0.4 * erand48(seed))),
                           .status = 200});
        pass(XP_SECOND / 2);
    }
}

static void restart(void)
{
    xp_buffer_t *saved = xp_buffer_create(pool);

    xp_detector_encode(saved, detector);
    detector = xp_detector_create(pool);
    assert_true(xp_detector_decode(detector, xp_wire_open(saved->data, saved->length)));
}

static void a_doubling_is_raised_within_a_minute_across_restarts(void **state)
{
    (void)state;
    serve(100, 100 * MS);
    restart();
    serve(35, 200 * MS);
    assert_int_equal(ever[XP_SIGNAL_SLOWER], 0);
    serve(25, 200 * MS);
    restart();
    pass(XP_SECOND);
    assert_int_equal(latest[XP_SIGNAL_SLOWER], 1);
    serve(75, 100 * MS);
    assert_int_equal(latest[XP_SIGNAL_SLOWER], 0);
}

static void each_worsening_of_a_slowdown_is_dated(void **state)
{
    (void)state;
    serve(100, 100 * MS);
    serve(600, 150 * MS);
    assert_int_equal(worse_since_us, 0);
    for (int64_t duration_us = 300 * MS; duration_us <= 600 * MS; duration_us *= 2) {
        int64_t began_us = now_us;

        serve(70, duration_us);
        assert_in_range(worse_since_us, began_us - XP_SECOND, began_us + XP_SECOND);
        serve(600, duration_us);
        assert_int_equal(worse_since_us, 0);
    }
    assert_int_equal(latest[XP_SIGNAL_SLOWER], 1);
}

static void a_stall_a_small_change_and_a_tiny_page_raise_nothing(void **state)
{
    (void)state;
    serve(300, 100 * MS);
    serve(30, 5000 * MS);
    serve(600, 115 * MS);
    assert_int_equal(ever[XP_SIGNAL_SLOWER], 0);

    set_up(NULL);
    serve(300, MS);
    serve(600, 2 * MS);
    assert_int_equal(ever[XP_SIGNAL_SLOWER], 0);
}

static void a_slowdown_of_a_day_becomes_the_normal(void **state)
{
    (void)state;
    serve(100, 100 * MS);
    for (int hour = 1; hour <= 26; hour++) {
        for (int half = 0; half < 2; half++) {
            serve(60, 200 * MS);
            pass(29 * XP_MINUTE);
        }
        assert_true(hour == 24 || latest[XP_SIGNAL_SLOWER] == (hour < 24));
    }
    serve(70, 400 * MS);
    assert_int_equal(latest[XP_SIGNAL_SLOWER], 1);
}

/* At 10%, a quick request stands for ten, and each slow or failed one is traced for itself. */
static void sampled_traces_count_by_their_weights(void **state)
{
    (void)state;
    for (int second = 0; second < 900; second++) {
        for (int i = 0; i < 5; i++) {
            add((xp_summary_t){.duration_us = 100 * MS, .status = 200, .weight = 10});
        }
        for (int i = 0; second > 300 && i < 6; i++) {
            add((xp_summary_t){.duration_us = 2000 * MS, .status = i == 0 ? 500 : 200});
        }
        pass(XP_SECOND);
    }
    assert_int_equal(ever[XP_SIGNAL_SLOWER] + ever[XP_SIGNAL_FAILING], 0);
}

static void run_job(int runs, int64_t period_us, int64_t duration_us)
{
    for (int i = 0; i < runs; i++) {
        add((xp_summary_t){.duration_us = duration_us, .origin = XP_ORIGIN_JOB, .endpoint = "job"});
        pass(period_us);
    }
}

static void a_daily_job_fails_and_recovers_within_a_few_runs(void **state)
{
    (void)state;
    for (int day = 0; day < 20; day++) {
        add((xp_summary_t){.duration_us = XP_SECOND,
                           .origin = XP_ORIGIN_JOB,
                           .endpoint = "job",
                           .exit_code = day >= 10 && day < 15});
        pass(XP_DAY);
        if (day == 9 || day == 14 || day == 19) {
            assert_int_equal(latest[XP_SIGNAL_FAILING], day == 14);
        }
    }
}

static void a_nightly_pause_is_learned(void **state)
{
    (void)state;
    for (int day = 0; day < 4; day++) {
        ever[XP_SIGNAL_JOB_MISSED] = 0;
        run_job(48, 10 * XP_MINUTE, XP_SECOND);
        pass(16 * XP_HOUR);
        assert_int_equal(ever[XP_SIGNAL_JOB_MISSED] > 0, day < 2);
    }
    pass(XP_HOUR);
    assert_int_equal(latest[XP_SIGNAL_JOB_MISSED], 1);
}

static void a_queue_and_a_downtime_miss_no_job(void **state)
{
    (void)state;
    run_job(50, 2 * XP_SECOND, XP_SECOND);
    run_job(20, 70 * XP_SECOND, 69 * XP_SECOND);
    pass(XP_HOUR);
    run_job(10, XP_MINUTE, XP_SECOND);
    now_us += XP_HOUR;
    restart();
    pass(30 * XP_SECOND);
    run_job(3, XP_MINUTE, XP_SECOND);
    assert_int_equal(ever[XP_SIGNAL_JOB_MISSED], 0);
}

static void a_full_table_makes_room_from_idle_endpoints(void **state)
{
    (void)state;
    for (int i = 0; i < 2 * XP_MAX_SERIES; i++) {
        add((xp_summary_t){.status = 200, .endpoint = apr_itoa(pool, i)});
    }
    assert_int_equal(xp_detector_series_count(detector), XP_MAX_SERIES);
    pass(11 * XP_MINUTE);
    serve(100, 100 * MS);
    serve(60, 200 * MS);
    assert_int_equal(latest[XP_SIGNAL_SLOWER], 1);
}

static void warn(uint64_t id)
{
    apr_array_header_t *groups = apr_array_make(scratch, 1, sizeof(xp_group_t));
    xp_digest_t digest = {{.start_us = now_us,
                           .status = 200,
                           .has_php = true,
                           .error_count = 1,
                           .vhost = "shop",
                           .endpoint = "GET /"},
                          groups};

    APR_ARRAY_PUSH(groups, xp_group_t) = xp_group_make(XP_GROUP_ERROR, "E_WARNING", "");
    XP_AT(groups, 0, xp_group_t)->id = id;
    xp_detector_add(detector, &digest, now_us);
}

static void a_new_error_is_noticed_after_very_many_rare_ones(void **state)
{
    (void)state;
    serve(100, MS);
    for (uint64_t id = 1; id <= 30000; id++) {
        warn(id);
    }
    pass(XP_HOUR + XP_MINUTE);
    for (int second = 0; second < 60; second++) {
        warn(UINT32_MAX);
        pass(XP_SECOND);
    }
    assert_int_equal(latest[XP_SIGNAL_NEW_ERROR], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_doubling_is_raised_within_a_minute_across_restarts, set_up),
        cmocka_unit_test_setup(each_worsening_of_a_slowdown_is_dated, set_up),
        cmocka_unit_test_setup(a_stall_a_small_change_and_a_tiny_page_raise_nothing, set_up),
        cmocka_unit_test_setup(a_slowdown_of_a_day_becomes_the_normal, set_up),
        cmocka_unit_test_setup(sampled_traces_count_by_their_weights, set_up),
        cmocka_unit_test_setup(a_daily_job_fails_and_recovers_within_a_few_runs, set_up),
        cmocka_unit_test_setup(a_nightly_pause_is_learned, set_up),
        cmocka_unit_test_setup(a_queue_and_a_downtime_miss_no_job, set_up),
        cmocka_unit_test_setup(a_new_error_is_noticed_after_very_many_rare_ones, set_up),
        cmocka_unit_test_setup(a_full_table_makes_room_from_idle_endpoints, set_up),
    };

    apr_initialize();
    apr_pool_create(&pool, NULL);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failures;
}
