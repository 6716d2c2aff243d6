/* SPDX-License-Identifier: Apache-2.0 */
/* Seeded properties of the sums that every back end shares. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <apr_general.h>
#include <apr_strings.h>

#include "engine/trace/totals/aggregate.h"
#include "engine/trace/codec.h"
#include "engine/trace/totals/merge.h"

#include <cmocka.h>

enum {
    SEEDS = 20,
    TRACES = 300,
    PARTS = 7,
};

static apr_pool_t *pool;

static xp_stack_t random_stack(xp_trace_t *trace)
{
    xp_stack_t stack = XP_STACK_NONE;

    for (long depth = 1 + random() % 6; depth > 0; depth--) {
        long which = random() % 5;
        const char *file = apr_psprintf(pool, "/srv/wp-content/plugins/p%ld/a.php", which);

        stack = xp_trace_stack(trace, stack,
                               xp_trace_frame(trace, apr_psprintf(pool, "f%ld", which), file, 1));
    }
    return stack;
}

static xp_trace_t *random_trace(int serial)
{
    xp_trace_t *trace = xp_trace_create(pool);

    memcpy(trace->id.bytes, &serial, sizeof serial);
    trace->start_us = (INT64_C(1774879200) + random() % 3600) * 1000000 + serial;
    trace->duration_us = random() >> random() % 31;
    trace->status = random() % 10 == 0 ? 500 : 200;
    trace->sapi = "fpm-fcgi";
    trace->sample_interval_us = 5000;
    trace->endpoint = apr_psprintf(pool, "endpoint %ld", random() % 5);
    for (long i = random() % 8; i > 0; i--) {
        xp_trace_add_sample(trace, random_stack(trace), 0, 5000 * (1 + random() % 3));
    }
    for (long i = random() % 4; i > 0; i--) {
        xp_trace_call_t *query = xp_trace_add_call(trace, XP_CALL_SQL);

        query->subject = apr_psprintf(pool, "SELECT c%ld FROM t WHERE id = %ld", random() % 4, i);
        query->duration_us = random() % 200000;
        query->stack = random_stack(trace);
    }
    return trace;
}

static xp_buffer_t *encoded(xp_aggregate_t *aggregate)
{
    xp_buffer_t *out = xp_buffer_create(pool);

    xp_aggregate_encode(out, aggregate);
    return out;
}

static void assert_same_bytes(const xp_buffer_t *a, const xp_buffer_t *b)
{
    assert_int_equal(a->length, b->length);
    assert_memory_equal(a->data, b->data, a->length);
}

static int ascending(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

static void test_percentiles_are_within_one_percent(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        int64_t durations[1000];
        xp_stats_t stats = {0};

        srandom(seed);
        size_t count = 1 + (size_t)random() % 1000;
        for (size_t i = 0; i < count; i++) {
            durations[i] = random() >> random() % 31;
            xp_stats_add(&stats, &(xp_summary_t){.duration_us = durations[i]}, 1, pool);
        }
        qsort(durations, count, sizeof *durations, ascending);
        for (int percent = 1; percent <= 100; percent++) {
            int64_t exact = durations[(count * percent + 99) / 100 - 1];

            assert_true(llabs(xp_stats_percentile(&stats, percent) - exact) * 100 <= exact);
        }
    }
}

static void test_stored_parts_add_up_to_the_whole(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        xp_aggregate_t *whole = xp_aggregate_create(3600, pool);
        xp_aggregate_t *joined = xp_aggregate_create(3600, pool);
        xp_aggregate_t *parts[PARTS];

        srandom(seed);
        for (int i = 0; i < PARTS; i++) {
            parts[i] = xp_aggregate_create(XP_ROLLUP_STEP, pool);
        }
        for (int i = 0; i < TRACES; i++) {
            const xp_digest_t *digest = xp_digest_derive(random_trace(i));

            xp_aggregate_add(whole, digest, 1);
            xp_aggregate_add(parts[random() % PARTS], digest, 1);
        }
        for (int i = 0; i < PARTS; i++) {
            const xp_buffer_t *part = encoded(parts[i]);

            assert_true(xp_aggregate_absorb(joined, xp_wire_open(part->data, part->length)));
        }
        assert_int_equal(xp_aggregate_totals(joined).count, TRACES);
        assert_same_bytes(encoded(joined), encoded(whole));
        apr_pool_clear(pool);
    }
}

static void test_a_trace_is_read_back_whole_or_not_at_all(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        xp_buffer_t *first = xp_buffer_create(pool);
        xp_buffer_t *second = xp_buffer_create(pool);

        srandom(seed);
        xp_trace_encode(first, random_trace(1), NULL);
        for (size_t length = 0; length < first->length; length++) {
            assert_null(
                xp_trace_decode(xp_wire_open(first->data, length), XP_DECODE_ALL, NULL, pool));
        }
        xp_trace_encode(
            second,
            xp_trace_decode(xp_wire_open(first->data, first->length), XP_DECODE_ALL, NULL, pool),
            NULL);
        assert_same_bytes(first, second);
        apr_pool_clear(pool);
    }
}

static void test_pruning_keeps_the_total_and_the_heavy_stack(void **state)
{
    enum {
        MAX_NODES = 50,
        HEAVY_US = 900000000
    };
    xp_profile_t *merged = xp_merge_create(pool);
    xp_profile_t *pruned = xp_merge_create(pool);
    uint64_t total_us = 0;
    uint64_t heaviest = 0;
    size_t count;

    (void)state;
    srandom(1);
    for (int i = 0; i < TRACES; i++) {
        xp_trace_t *trace = random_trace(i);

        if (i == 0) {
            xp_stack_t leaf =
                xp_trace_stack(trace, random_stack(trace), xp_trace_frame(trace, "heavy", "", 0));

            xp_trace_add_sample(trace, leaf, 0, HEAVY_US);
        }
        for (int j = 0; j < trace->samples->nelts; j++) {
            total_us += XP_AT(trace->samples, j, xp_trace_sample_t)->duration_us;
        }
        xp_merge_trace(merged, trace, 1);
    }
    xp_merge_profile(pruned, merged, MAX_NODES, pool);

    xp_profile_nodes(&count, merged);
    assert_true(count > 10 * MAX_NODES);
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, pruned);
    assert_in_range(count, MAX_NODES / 2, 2 * MAX_NODES + 2);
    for (size_t i = 0; i < count; i++) {
        heaviest = nodes[i].self.value > heaviest ? nodes[i].self.value : heaviest;
    }
    assert_int_equal(heaviest, UINT64_C(1000) * HEAVY_US);
    assert_int_equal(xp_profile_total(pruned).value, 1000 * total_us);
    assert_int_equal(xp_profile_info(pruned)->requests, TRACES);
}

/* Calls that overlap, repeat, outlast the request and stand for many, as no honest probe sends. */
static xp_trace_t *crowded_trace(int serial)
{
    xp_trace_t *trace = random_trace(serial);

    trace->cpu_user_us = trace->duration_us = random() % 3000000;
    trace->opcache = (uint32_t)random() % 4;
    xp_trace_add_phase(trace, XP_PHASE_FPM_WAIT, 0, random() % 200000);
    for (long i = random() % 5; i > 0; i--) {
        xp_trace_add_sample(trace, random_stack(trace), 0, random() % 500000);
    }
    for (long loops = random() % 6; loops > 0; loops--) {
        xp_call_kind_t kind = (xp_call_kind_t)(random() % XP_CALL_KIND_COUNT);
        xp_stack_t stack = random_stack(trace);

        for (long i = random() % 30; i > 0; i--) {
            xp_trace_call_t *call = xp_trace_add_call(trace, kind);

            call->subject = apr_psprintf(pool, "SELECT a FROM t WHERE id = %ld", random() % 20);
            call->stack = stack;
            call->start_us = random() % 3000000;
            call->duration_us = random() % 400000 >> random() % 8;
            call->summed = random() % 10 == 0 ? (uint32_t)random() % 50 : 0;
            call->repeats = (uint32_t)random() % 50;
        }
    }
    return trace;
}

static void test_findings_never_cost_more_than_the_request(void **state)
{
    int costly = 0;

    (void)state;
    srandom(13);
    for (int serial = 0; serial < 3000; serial++) {
        const xp_digest_t *digest = xp_digest_derive(crowded_trace(serial));
        int64_t cost_us = 0;

        for (int i = 0; i < digest->groups->nelts; i++) {
            const xp_group_t *group = XP_AT(digest->groups, i, xp_group_t);

            assert_true(group->time_us >= 0);
            cost_us += group->kind == XP_GROUP_FINDING ? group->time_us : 0;
        }
        assert_in_range(cost_us, 0, digest->summary.duration_us);
        costly += cost_us > digest->summary.duration_us / 10 * 9;
    }
    assert_true(costly > 300); /* The bound is really reached. */
}

static void test_a_full_aggregate_still_takes_the_costliest(void **state)
{
    enum {
        COUNT = 5 * XP_AGGREGATE_MAX_GROUPS
    };
    xp_aggregate_t *aggregate = xp_aggregate_create(XP_ROLLUP_STEP, pool);
    const apr_array_header_t *kept = aggregate->groups[XP_GROUP_STATEMENT];
    xp_digest_t digest = {.groups = apr_array_make(pool, COUNT, sizeof(xp_group_t))};

    (void)state;
    for (int64_t i = 0; i < COUNT; i++) {
        xp_group_t group = xp_group_make(XP_GROUP_STATEMENT, "", apr_ltoa(pool, i));

        group.time_us = i * 7919 % COUNT; /* each cost once */
        xp_group_identify(&group);
        APR_ARRAY_PUSH(digest.groups, xp_group_t) = group;
    }
    xp_aggregate_add_groups(aggregate, &digest, 1);
    xp_aggregate_rank(aggregate);
    assert_true(kept->nelts <= XP_AGGREGATE_MAX_GROUPS + XP_AGGREGATE_MAX_LATE);
    for (int i = 0; i < XP_AGGREGATE_MAX_STORED; i++) {
        assert_int_equal(XP_AT(kept, i, xp_group_sum_t)->group.time_us, COUNT - 1 - i);
    }
}

static void test_a_costly_endpoint_keeps_its_name_after_many_cheap_ones(void **state)
{
    xp_aggregate_t *whole = xp_aggregate_create(XP_ROLLUP_STEP, pool);
    xp_aggregate_t *from_parts = xp_aggregate_create(XP_ROLLUP_STEP, pool);
    xp_digest_t *digest = xp_digest_derive(xp_trace_create(pool));
    const int count = 3 * XP_AGGREGATE_MAX_ENDPOINTS;

    (void)state;
    for (int i = 0; i <= count; i++) {
        xp_aggregate_t *part = xp_aggregate_create(XP_ROLLUP_STEP, pool);

        digest->summary.endpoint = i < count ? apr_itoa(pool, i) : "costly";
        digest->summary.duration_us = i < count ? 10 : 1000000;
        xp_aggregate_add(whole, digest, 1);
        xp_aggregate_add(part, digest, 1);

        const xp_buffer_t *stored = encoded(part);
        assert_true(xp_aggregate_absorb(from_parts, xp_wire_open(stored->data, stored->length)));
    }
    assert_same_bytes(encoded(whole), encoded(from_parts));
    assert_int_equal(whole->endpoints->nelts, XP_AGGREGATE_MAX_ENDPOINTS + 2);

    const xp_endpoint_sum_t *rows = XP_AT(whole->endpoints, 0, xp_endpoint_sum_t);
    assert_string_equal(rows[0].name, "costly");
    assert_string_equal(rows[1].name, XP_OTHER_ENDPOINTS);
    assert_int_equal(rows[1].stats.count, count - XP_AGGREGATE_MAX_ENDPOINTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_percentiles_are_within_one_percent),
        cmocka_unit_test(test_stored_parts_add_up_to_the_whole),
        cmocka_unit_test(test_a_trace_is_read_back_whole_or_not_at_all),
        cmocka_unit_test(test_findings_never_cost_more_than_the_request),
        cmocka_unit_test(test_a_full_aggregate_still_takes_the_costliest),
        cmocka_unit_test(test_a_costly_endpoint_keeps_its_name_after_many_cheap_ones),
        cmocka_unit_test(test_pruning_keeps_the_total_and_the_heavy_stack),
    };
    int failed;

    apr_initialize();
    apr_pool_create(&pool, NULL);
    failed = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failed;
}
