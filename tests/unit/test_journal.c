/* SPDX-License-Identifier: Apache-2.0 */
/* Journals through the assembler and the decoder, in the orders that real servers rarely show. */
#include "engine/trace/journal/assembler.h"
#include "engine/trace/journal/decode.h"
#include "engine/trace/journal/journal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <apr_general.h>
#include <cmocka.h>

#define START_US 1000
#define PHP_RUN 7

static xp_segment_t *segment;
static xp_assembler_t *assembler;
static xp_trace_chunks_t *taken;
static apr_pool_t *pool;
static uint64_t now_ns;
static xp_journal_t php;

static int set_up(void **state)
{
    (void)state;
    segment =
        mmap(NULL, XP_REGIONS_END, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assembler = xp_assembler_create(segment);
    now_ns = XP_NS_PER_SECOND;
    return apr_pool_create(&pool, NULL);
}

static void free_taken(void)
{
    for (xp_trace_chunks_t *next; taken; taken = next) {
        next = taken->next;
        xp_assembler_release(assembler, taken);
    }
}

static int tear_down(void **state)
{
    (void)state;
    free_taken();
    xp_assembler_destroy(assembler);
    apr_pool_destroy(pool);
    return munmap(segment, XP_REGIONS_END);
}

static xp_chunk_header_t header_of(uint32_t request, uint32_t run)
{
    xp_chunk_header_t header = {.run = run, .start_us = START_US};

    memcpy(header.id.bytes + XP_TRACE_ID_BYTES - sizeof request, &request, sizeof request);
    return header;
}

static void begin_php(uint32_t request)
{
    static unsigned char buffer[XP_CHUNK_MAX_SIZE];
    xp_chunk_header_t header = header_of(request, PHP_RUN);

    xp_journal_open(&php, segment, &header, buffer, sizeof buffer);
    php.claim = xp_slot_claim(segment, xp_slot_owner_self(), &header);
}

/* Each is larger than a slot, and so is sent as a chunk of its own. */
static void add_query(uint64_t key)
{
    static char sql[XP_PHP_SLOT_SIZE];

    memset(sql, 'x', sizeof sql);
    XP_JOURNAL(&php, XP_EVENT_CALL, key, START_US + key, XP_CALL_SQL);
    xp_journal_bytes(&php, sql, sizeof sql, sizeof sql);
    XP_JOURNAL(&php, XP_EVENT_END, key, 1);
    xp_journal_publish(&php);
}

static void end_php(uint16_t flags)
{
    XP_JOURNAL(&php, XP_EVENT_RUN_END, START_US + 900);
    xp_journal_close(&php, flags);
}

static void end_httpd(uint32_t request, uint16_t flags)
{
    unsigned char buffer[XP_EVENT_MAX_SIZE + 100];
    xp_chunk_header_t header = header_of(request, XP_RUN_HTTPD);
    xp_journal_t journal;

    header.php_runs = 1;
    xp_journal_open(&journal, segment, &header, buffer, sizeof buffer);
    XP_JOURNAL(&journal, XP_EVENT_RESPONSE, START_US + 500, 200);
    xp_journal_close(&journal, flags);
}

/* The first trace that is finished after so many more seconds, or NULL. */
static const xp_trace_t *finished_after(uint64_t seconds)
{
    xp_assembler_drain(assembler, now_ns);
    now_ns += seconds * XP_NS_PER_SECOND;
    xp_assembler_drain(assembler, now_ns);
    free_taken();
    taken = xp_assembler_take(assembler);
    return taken ? xp_record_decode(taken->chunks, taken->last_us, pool).trace : NULL;
}

static void waits_for_php_as_long_as_it_holds_its_slot(void **state)
{
    (void)state;
    begin_php(1);
    add_query(1);
    end_httpd(1, XP_CHUNK_KEEP);
    assert_null(finished_after(3600));

    end_php(0);
    const xp_trace_t *trace = finished_after(0);
    assert_false(trace->partial);
    assert_int_equal(trace->response_us, 500);
    assert_int_equal(trace->duration_us, 900);
    assert_int_equal(trace->calls->nelts, 1);
}

static void gives_up_on_a_half_that_never_comes(void **state)
{
    (void)state;
    end_httpd(1, XP_CHUNK_KEEP);
    assert_null(finished_after(1));
    assert_true(finished_after(1)->partial);

    begin_php(2);
    end_php(0);
    assert_null(finished_after(5));
    assert_true(finished_after(10)->partial);
}

static void keeps_a_trace_if_either_half_wants_it(void **state)
{
    (void)state;
    for (uint32_t wish = 0; wish < 4; wish++) {
        begin_php(wish);
        end_php(wish & 1 ? XP_CHUNK_KEEP : 0);
        end_httpd(wish, wish & 2 ? XP_CHUNK_KEEP : 0);
        assert_int_equal(finished_after(0) != NULL, wish != 0);
    }
    assert_int_equal(segment->counters[XP_COUNTER_TRACE_BACKLOG], 0);
}

static void a_lost_chunk_is_counted_and_the_rest_is_read(void **state)
{
    uint64_t sent = 0;

    (void)state;
    begin_php(1);
    while (php.losses == 0) {
        add_query(++sent);
    }
    assert_null(finished_after(0));
    add_query(++sent);
    end_php(0);
    end_httpd(1, XP_CHUNK_KEEP);

    const xp_trace_t *trace = finished_after(0);
    assert_true(trace->partial);
    assert_int_equal(trace->calls->nelts, sent - 1);
    assert_string_equal(XP_AT(trace->cuts, 0, xp_trace_cut_t)->what, "records");
    assert_int_equal(segment->counters[XP_COUNTER_TRACE_RECORDS], 1);
}

static void the_next_collector_gets_what_is_unfinished(void **state)
{
    (void)state;
    begin_php(1);
    add_query(1);
    assert_null(finished_after(0));
    add_query(2);
    end_php(0);
    end_httpd(1, XP_CHUNK_KEEP);

    /* The first chunk now comes after the last. */
    xp_assembler_destroy(assembler);
    assembler = xp_assembler_create(segment);

    const xp_trace_t *trace = finished_after(0);
    assert_false(trace->partial);
    assert_int_equal(trace->calls->nelts, 2);
    assert_int_equal(XP_AT(trace->calls, 0, xp_trace_call_t)->start_us, 1);
}

static void a_store_that_takes_nothing_costs_counted_traces_and_bounded_memory(void **state)
{
    const uint32_t count = 4000;
    uint64_t kept = 0;

    (void)state;
    for (uint32_t request = 0; request < count; request++) {
        begin_php(request);
        add_query(1);
        end_php(0);
        end_httpd(request, XP_CHUNK_KEEP);
        xp_assembler_drain(assembler, now_ns);
    }
    taken = xp_assembler_take(assembler);
    for (const xp_trace_chunks_t *chunks = taken; chunks; chunks = chunks->next) {
        kept++;
    }
    assert_in_range(kept, 1, XP_ASSEMBLER_BYTES / 2 / XP_PHP_SLOT_SIZE);
    assert_int_equal(kept + segment->counters[XP_COUNTER_TRACE_BACKLOG], count);
}

static void no_strings_make_an_event_outgrow_its_buffer(void **state)
{
    static char text[2 * XP_EVENT_MAX_SIZE];
    unsigned char *buffer = malloc(XP_EVENT_MAX_SIZE);
    xp_chunk_header_t header = header_of(1, PHP_RUN);

    (void)state;
    memset(text, 'x', sizeof text);
    xp_journal_open(&php, segment, &header, buffer, XP_EVENT_MAX_SIZE);
    XP_JOURNAL(&php, XP_EVENT_CALL, UINT64_MAX, UINT64_MAX);
    for (size_t i = 0; i < XP_EVENT_MAX_STRINGS; i++) {
        xp_text_t string = xp_journal_open_text(&php, SIZE_MAX);

        xp_text_add_bytes(&string, text, sizeof text);
        xp_journal_close_text(&php, &string);
    }
    assert_int_equal(php.length, XP_EVENT_MAX_SIZE);
    free(buffer);
}

#define RECORD_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECORD_TEST(waits_for_php_as_long_as_it_holds_its_slot),
        RECORD_TEST(gives_up_on_a_half_that_never_comes),
        RECORD_TEST(keeps_a_trace_if_either_half_wants_it),
        RECORD_TEST(a_lost_chunk_is_counted_and_the_rest_is_read),
        RECORD_TEST(the_next_collector_gets_what_is_unfinished),
        RECORD_TEST(a_store_that_takes_nothing_costs_counted_traces_and_bounded_memory),
        RECORD_TEST(no_strings_make_an_event_outgrow_its_buffer),
    };
    apr_initialize();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
