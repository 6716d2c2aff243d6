/* SPDX-License-Identifier: Apache-2.0 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <apr_general.h>
#include <apr_strings.h>

#include "engine/callgraph/measure/graph_builder.h"
#include "engine/callgraph/measure/collect_request.h"
#include "engine/callgraph/measure/graph_message.h"

#include <cmocka.h>

#define FUNCTIONS 5
#define DEPTH 12

static apr_pool_t *pool;

/* What a seeded run of calls should add up to, kept the slow way. */
typedef struct {
    int64_t calls[FUNCTIONS][DEPTH];
    int64_t memory[FUNCTIONS][DEPTH];
    int open[FUNCTIONS];
    xp_heap_t heap;
    unsigned seed;
} run_t;

static const char *const names[FUNCTIONS] = {"a", "b", "c", "d", "e"};

// NOLINTNEXTLINE(misc-no-recursion): DEPTH bounds it.
static void call_at_random(xp_graph_builder_t *builder, run_t *run, int depth)
{
    int function = rand_r(&run->seed) % FUNCTIONS;
    int level = run->open[function]++;
    int64_t before = run->heap.used;
    uint32_t outside = builder->depth;

    xp_graph_builder_enter(builder, run, xp_graph_builder_function(builder, names[function], 1),
                           true, run->heap);
    /* Sometimes through a call that is not shown, and that returns with its caller. */
    if (rand_r(&run->seed) % 4 == 0) {
        xp_graph_builder_enter(builder, run, XP_NO_SYMBOL, true, run->heap);
    }
    for (int callees = rand_r(&run->seed) % 4; callees > 0 && depth + 1 < DEPTH; callees--) {
        run->heap.used += rand_r(&run->seed) % 200 - 100;
        call_at_random(builder, run, depth + 1);
    }
    xp_graph_builder_leave(builder, outside, run->heap);
    run->open[function]--;
    run->calls[function][level]++;
    run->memory[function][level] += run->heap.used - before;
}

static xp_graph_t *random_graph(run_t *run)
{
    xp_graph_builder_t *builder = xp_graph_builder_start(run->heap, pool);

    for (int i = 0; i < 20; i++) {
        call_at_random(builder, run, 0);
    }
    return xp_graph_builder_finish(builder, run->heap);
}

static xp_cost_t inclusive(const xp_graph_t *graph, const char *name)
{
    uint32_t symbol = xp_graph_find(graph, name);
    xp_cost_t sum = {0};

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].callee == symbol) {
            xp_cost_include(&sum, &graph->edges[i].cost);
        }
    }
    return sum;
}

static xp_buffer_t *message_of(const xp_graph_t *graph)
{
    xp_buffer_t *message = xp_buffer_create(pool);

    xp_graph_message_write(message, graph,
                           &(xp_callgraph_request_t){"", "GET /", "GET", NULL, 1700000000, ""});
    return message;
}

static void test_random_calls_add_up_after_their_journey(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 20; seed++) {
        run_t run = {.seed = seed};
        const xp_buffer_t *message = message_of(random_graph(&run));
        xp_graph_t *graph = xp_graph_make(pool);
        xp_callgraph_request_t request;

        assert_true(xp_graph_message_read(graph, &request, message->data, message->length));
        assert_null(request.trace_id);
        assert_string_equal(request.endpoint, "GET /");
        assert_int_equal(inclusive(graph, XP_GRAPH_ROOT).of[XP_METRIC_MU], run.heap.used);
        for (int i = 0; i < FUNCTIONS * DEPTH; i++) {
            int function = i / DEPTH;
            int level = i % DEPTH;
            xp_cost_t cost =
                inclusive(graph, level > 0 ? apr_psprintf(pool, "%s@%d", names[function], level)
                                           : names[function]);

            assert_int_equal(cost.of[XP_METRIC_CT], run.calls[function][level]);
            assert_int_equal(cost.of[XP_METRIC_MU], run.memory[function][level]);
            assert_in_range(cost.of[XP_METRIC_CPU], 0, cost.of[XP_METRIC_WT]);
        }
    }
}

static void test_a_message_cut_short_is_refused(void **state)
{
    run_t run = {.seed = 1};
    const xp_buffer_t *message = message_of(random_graph(&run));
    xp_graph_t *graph = xp_graph_make(pool);
    xp_callgraph_request_t request;

    (void)state;
    for (size_t length = 0; length < message->length; length++) {
        xp_graph_clear(graph);
        assert_false(xp_graph_message_read(graph, &request, message->data, length));
    }
}

static void test_too_many_open_calls_fail_the_graph(void **state)
{
    xp_heap_t heap = {0};
    xp_graph_builder_t *builder = xp_graph_builder_start(heap, pool);

    (void)state;
    for (int i = 0; i < 2 * XP_GRAPH_BUILDER_DEPTH_MAX; i++) {
        xp_graph_builder_enter(builder, NULL, xp_graph_builder_function(builder, "f", 1), true,
                               heap);
    }
    assert_null(xp_graph_builder_finish(builder, heap));
}

static void test_an_order_ends_when_filled_replaced_or_expired(void **state)
{
    xp_segment_t *segment =
        mmap(NULL, XP_REGIONS_END, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const xp_collect_request_t two = {.count = 2};
    xp_collect_request_t first;
    xp_collect_request_t second;

    (void)state;
    assert_false(xp_collect_request_is_open(segment));
    xp_collect_request_place(segment, &two, 1000);
    xp_collect_request_read(&first, segment, 1000);
    assert_true(xp_collect_request_take(segment, first.id, 1000) &&
                xp_collect_request_take(segment, first.id, 1000));
    assert_false(xp_collect_request_take(segment, first.id, 1000));

    xp_collect_request_place(segment, &two, 1000);
    assert_false(xp_collect_request_take(segment, first.id, 1000));
    xp_collect_request_report(segment, first.id, true);
    xp_collect_request_read(&second, segment, 1000 + XP_COLLECT_REQUEST_LIFE_SECONDS - 1);
    assert_int_equal(second.collected, 0);
    assert_true(xp_collect_request_take(segment, second.id, 1000));

    xp_collect_request_read(&second, segment, 1000 + XP_COLLECT_REQUEST_LIFE_SECONDS);
    assert_false(xp_collect_request_is_open(segment) ||
                 xp_collect_request_take(segment, second.id, 1000));
    munmap(segment, XP_REGIONS_END);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_calls_add_up_after_their_journey),
        cmocka_unit_test(test_a_message_cut_short_is_refused),
        cmocka_unit_test(test_too_many_open_calls_fail_the_graph),
        cmocka_unit_test(test_an_order_ends_when_filled_replaced_or_expired),
    };
    int failed;

    apr_initialize();
    apr_pool_create(&pool, NULL);
    failed = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failed;
}
