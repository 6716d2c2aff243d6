/* SPDX-License-Identifier: Apache-2.0 */
/* Blobs as a later release might write them, spelled out from the description in record.h. */
#include <setjmp.h>
#include <stdarg.h>

#include <apr_general.h>

#include "engine/trace/analysis/group_codec.h"
#include "engine/trace/codec.h"
#include "engine/trace/totals/aggregate.h"

#include <cmocka.h>

static apr_pool_t *pool;

// clang-format off
static const unsigned char TRACE[] = {
    2, 0,                                        /* version, first_id */
    13, 0x88, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x10,
        100, 0, 'x', 0,                          /* duration_us, and the unknown member 60 */
    0,                                           /* no stacks */
    99, 4, 1, 0xff, 0xff, 0xff,                  /* an unknown list */
    16, 22, 2,                                   /* two calls */
        13, 0x93, 0x80, 0x80, 0x80, 0x80, 0x20,  /* members 0, 1, 4 and the unknown 40 */
            90, 0, 'a', 0, 7, 0xac, 0x02,        /* of an unknown kind */
        6, 0x13, XP_CALL_SQL, 0, 'b', 0, 9,
    15, 5, 1, 3, 0x03, 90, 5,                    /* five calls of that kind in all */
    0};

static const unsigned char GROUPS[] = {
    2, 0,
    77, 2, 1, 0xff,                              /* an unknown list */
    1, 20, 2,
        7, 0x83, 0x01, 0, 'a', 0, 3, 55,         /* a group of an unknown kind */
        10, 0x83, 0x80, 0x80, 0x80, 0x04,        /* a statement, with the unknown member 30 */
            0, 'b', 0, 4, 1,
    0};
// clang-format on

static void a_trace_keeps_all_that_is_known(void **state)
{
    const xp_trace_t *trace =
        xp_trace_decode(xp_wire_open(TRACE, sizeof TRACE), XP_DECODE_ALL, NULL, pool);

    (void)state;
    assert_non_null(trace);
    assert_int_equal(trace->duration_us, 100);
    assert_int_equal(trace->calls->nelts, 2);

    const xp_trace_call_t *calls = XP_AT(trace->calls, 0, xp_trace_call_t);
    assert_int_equal(calls[0].kind, XP_CALL_OTHER);
    assert_string_equal(calls[0].subject, "a");
    assert_int_equal(calls[0].duration_us, 7);
    assert_int_equal(calls[1].kind, XP_CALL_SQL);
    assert_string_equal(calls[1].subject, "b");
    assert_int_equal(calls[1].duration_us, 9);
    assert_int_equal(trace->totals[XP_CALL_OTHER].count, 5);
    assert_int_equal(xp_decoder_take_damaged(), 0);
}

static void groups_keep_all_that_is_known(void **state)
{
    const apr_array_header_t *groups =
        xp_groups_decode(xp_wire_open(GROUPS, sizeof GROUPS), NULL, pool);

    (void)state;
    assert_non_null(groups);
    assert_int_equal(groups->nelts, 1);
    assert_string_equal(XP_AT(groups, 0, xp_group_t)->name, "b");
    assert_int_equal(XP_AT(groups, 0, xp_group_t)->count, 4);
}

static void a_rollup_keeps_what_follows_an_unknown_list(void **state)
{
    static const unsigned char head[] = {2, 0, 99, 2, 1, 0xff};
    xp_aggregate_t *written = xp_aggregate_create(XP_ROLLUP_STEP, pool);
    xp_aggregate_t *read = xp_aggregate_create(XP_ROLLUP_STEP, pool);
    xp_buffer_t *ours = xp_buffer_create(pool);
    xp_buffer_t *later = xp_buffer_create(pool);

    (void)state;
    xp_aggregate_add(written, xp_digest_derive(xp_trace_create(pool)), 3);
    xp_aggregate_encode(ours, written);
    xp_buffer_append(later, head, sizeof head);
    xp_buffer_append(later, ours->data + 2, ours->length - 2);
    assert_true(xp_aggregate_absorb(read, xp_wire_open(later->data, later->length)));
    assert_int_equal(xp_aggregate_totals(read).count, 3);
}

static void every_shortened_blob_is_counted_as_damaged(void **state)
{
    (void)state;
    for (size_t length = 0; length < sizeof TRACE; length++) {
        assert_null(xp_trace_decode(xp_wire_open(TRACE, length), XP_DECODE_ALL, NULL, pool));
    }
    assert_int_equal(xp_decoder_take_damaged(), sizeof TRACE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_keeps_all_that_is_known),
        cmocka_unit_test(groups_keep_all_that_is_known),
        cmocka_unit_test(a_rollup_keeps_what_follows_an_unknown_list),
        cmocka_unit_test(every_shortened_blob_is_counted_as_damaged),
    };
    int failed;

    apr_initialize();
    apr_pool_create(&pool, NULL);
    failed = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failed;
}
