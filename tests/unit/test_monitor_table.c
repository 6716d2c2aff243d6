/* SPDX-License-Identifier: Apache-2.0 */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <apr_general.h>

#include "engine/monitor/budget.h"
#include "engine/monitor/history.h"

#include <cmocka.h>

#define NOON INT64_C(1700000000)
#define WRITERS 4

static xp_monitor_table_t table;
static xp_monitor_t monitor;
static apr_pool_t *pool;

/** The collector's turn, this many seconds into the test, with the wall clock set forward. */
static void advance(int64_t second, int64_t jump)
{
    xp_history_advance(&table, NOON + second + jump, (uint64_t)(1000 + second) * XP_NS_PER_SECOND);
}

static void start_monitor(void)
{
    xp_problem_t problem;
    xp_query_t query;

    assert_true(xp_query_parse(&query, &problem, "f"));
    assert_int_equal(xp_monitor_start(&table, &query, XP_MONITOR_ACTIVE), APR_SUCCESS);
    assert_true(xp_monitor_find(&monitor, &table, &query.mfa));
}

static int set_up(void **state)
{
    (void)state;
    memset(&table, 0, sizeof table);
    advance(0, 0);
    start_monitor();
    return 0;
}

static void call(int times)
{
    while (times-- > 0) {
        xp_histogram_record(&monitor.slot->latency.histogram, 5000);
    }
}

static void assert_history(int64_t after, int64_t first_time, int count, const uint32_t *calls)
{
    xp_history_range_t range = xp_history_since(&table, &monitor, after);

    assert_int_equal(range.count, count);
    assert_int_equal(range.first_time, first_time);
    for (int nth = 0; calls && nth < count; nth++) {
        assert_int_equal(monitor.slot->latency.history[xp_history_index(&range, nth)].count,
                         calls[nth]);
    }
}

static void history_keeps_ten_minutes(void **state)
{
    (void)state;
    for (int second = 1; second <= 2000; second++) {
        call(second % 5);
        advance(second, 0);
        advance(second, 0);
    }
    assert_history(0, NOON + 1401, 600, NULL);
    assert_history(NOON + 1997, NOON + 1998, 3, (uint32_t[]){3, 4, 0});
}

static void calls_wait_for_a_collector_that_was_away(void **state)
{
    (void)state;
    call(1);
    advance(1, 0);
    call(7);
    advance(4, 0);
    assert_history(0, NOON + 1, 4, (uint32_t[]){1, 0, 0, 7});
}

static void history_moves_with_a_clock_that_jumps(void **state)
{
    (void)state;
    call(1);
    advance(1, 0);
    call(2);
    advance(2, 86400);
    assert_history(0, NOON + 86401, 2, (uint32_t[]){1, 2});
    call(3);
    advance(3, -3600);
    assert_history(0, NOON - 3599, 3, (uint32_t[]){1, 2, 3});
}

static void a_table_of_random_bytes_is_empty_and_usable(void **state)
{
    unsigned short seed[3] = {4, 5, 6};
    xp_capture_view_t view;

    (void)state;
    for (size_t i = 0; i < sizeof table; i++) {
        ((unsigned char *)&table)[i] = (unsigned char)nrand48(seed);
    }
    advance(1, 0);
    assert_int_equal(xp_monitor_list(&table, pool)->nelts, 0);
    xp_capture_read(&view, &monitor.slot->latency.capture, 0, pool);
    assert_int_equal(view.calls->nelts, 0);

    start_monitor();
    call(2);
    advance(2, 0);
    assert_int_equal(xp_monitor_tracing(&table), XP_TRACING_RUNNING);
    assert_history(0, NOON + 2, 1, (uint32_t[]){2});
}

static void *capture_many(void *text)
{
    xp_capture_t *capture = &monitor.slot->latency.capture;
    xp_captured_call_t captured = {.arguments = text, .result = text};

    for (uint32_t id; (id = xp_capture_running(capture)) != 0;) {
        xp_capture_add(capture, id, &captured);
    }
    return NULL;
}

static void a_reader_amid_writers_gets_each_call_once_and_whole(void **state)
{
    static char *const texts[WRITERS] = {"a", "bb", "ccc", "dddd"};
    xp_capture_view_t view = {.has_more = true};
    pthread_t writers[WRITERS];
    uint32_t seen = 0;

    (void)state;
    xp_monitor_capture(&table, &monitor, 0, XP_CAPTURE_MAX_LIMIT);
    for (int i = 0; i < WRITERS; i++) {
        assert_int_equal(pthread_create(&writers[i], NULL, capture_many, texts[i]), 0);
    }
    while (view.has_more) {
        xp_capture_read(&view, &monitor.slot->latency.capture, seen, pool);
        for (int i = 0; i < view.calls->nelts; i++) {
            const xp_captured_call_t *captured = &APR_ARRAY_IDX(view.calls, i, xp_captured_call_t);

            assert_int_equal(captured->id, ++seen);
            assert_string_equal(captured->arguments, texts[strlen(captured->result) - 1]);
        }
        apr_pool_clear(pool);
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(writers[i], NULL);
    }
    assert_int_equal(seen, XP_CAPTURE_MAX_LIMIT);
}

static void a_dead_writer_holds_up_a_capture_only_for_a_while(void **state)
{
    xp_capture_t *capture = &monitor.slot->latency.capture;
    xp_captured_call_t captured = {.arguments = "[]", .result = "1"};
    uint32_t id = xp_monitor_capture(&table, &monitor, 0, 2);
    xp_capture_view_t view;

    (void)state;
    xp_capture_add(capture, id, &captured);
    memset(capture->items, 0, sizeof capture->items); /* As if it had only claimed its place. */
    xp_capture_add(capture, id, &captured);
    xp_capture_read(&view, capture, 0, pool);
    assert_true(view.has_more && view.calls->nelts == 0);

    capture->last_claim_ns -= 5 * XP_NS_PER_SECOND;
    xp_capture_read(&view, capture, 0, pool);
    assert_true(!view.has_more && view.calls->nelts == 1);
}

/** @return the milliseconds until a worker that spends this share of its time overflows, or -1 */
static int time_to_overflow(unsigned percent)
{
    xp_budget_t budget = {0};

    for (int ms = 1; ms <= 100000; ms++) {
        budget.unsettled_ns = percent * XP_NS_PER_MS / 100;
        if (!xp_budget_settle(&budget, (uint64_t)(3600000 + ms) * XP_NS_PER_MS)) {
            return ms;
        }
    }
    return -1;
}

static void the_budget_allows_a_tenth_and_one_second_more(void **state)
{
    (void)state;
    assert_int_equal(time_to_overflow(10), -1);
    assert_in_range(time_to_overflow(20), 9990, 10010);
    assert_in_range(time_to_overflow(60), 1990, 2010);
}

static void a_stall_is_no_overflow_unless_it_keeps_recurring(void **state)
{
    xp_budget_t budget = {0};
    int stalls = 0;

    (void)state;
    while (stalls < 1000 && xp_budget_spend(&budget, 5 * XP_NS_PER_SECOND)) {
        stalls++;
    }
    assert_in_range(stalls, 10, 999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(history_keeps_ten_minutes, set_up),
        cmocka_unit_test_setup(calls_wait_for_a_collector_that_was_away, set_up),
        cmocka_unit_test_setup(history_moves_with_a_clock_that_jumps, set_up),
        cmocka_unit_test_setup(a_table_of_random_bytes_is_empty_and_usable, set_up),
        cmocka_unit_test_setup(a_reader_amid_writers_gets_each_call_once_and_whole, set_up),
        cmocka_unit_test_setup(a_dead_writer_holds_up_a_capture_only_for_a_while, set_up),
        cmocka_unit_test(the_budget_allows_a_tenth_and_one_second_more),
        cmocka_unit_test(a_stall_is_no_overflow_unless_it_keeps_recurring),
    };
    apr_initialize();
    apr_pool_create(&pool, NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failures;
}
