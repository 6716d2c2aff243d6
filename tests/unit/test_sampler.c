/* SPDX-License-Identifier: Apache-2.0 */
/* The session's record, and the weaving of two stacks into one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <stdlib.h>
#include <unistd.h>

#include <apr_general.h>

#include "engine/base/hash.h"
#include "engine/sampler/region.h"
#include "engine/sampler/threads.h"
#include "engine/sampler/stack_merge.h"

static apr_pool_t *pool;
static xp_segment_t *segment;

static int clear_region(void **state)
{
    (void)state;
    memset(xp_sampler_region(segment), 0, sizeof(xp_sampler_region_t));
    return 0;
}

static apr_status_t start(xp_session_t *session, xp_session_options_t options)
{
    const xp_result_ticket_t ticket = {.name = "ticket"};
    const char *reason;

    return xp_session_start(session, &reason, segment, &options, &ticket, pool);
}

/* As any worker could. */
static void forge(const xp_session_t *session)
{
    xp_sampler_region(segment)->session = *session;
    xp_sampler_region(segment)->checksum = xp_hash_bytes(session, sizeof(*session), 0) | 1;
}

static void test_one_session_at_a_time(void **state)
{
    xp_session_t first;
    xp_session_t second;

    (void)state;
    assert_int_equal(start(&first, (xp_session_options_t){.seconds = 99999, .interval = 1}), 0);
    assert_int_equal(first.options.seconds, 3600);
    assert_int_equal(first.options.interval, 100000);
    assert_int_equal(start(&second, (xp_session_options_t){0}), APR_EBUSY);
    assert_int_equal(second.number, first.number);

    xp_session_end(segment, &first);
    assert_int_equal(start(&second, (xp_session_options_t){0}), 0);
    assert_int_equal(second.options.seconds, 10);
    xp_session_end(segment, &first);
    assert_true(xp_session_current(&first, segment));
}

static void test_a_session_that_nobody_ends_expires(void **state)
{
    xp_session_t session;
    xp_session_t read;

    (void)state;
    assert_int_equal(start(&session, (xp_session_options_t){.seconds = 1}), 0);
    session.start_ns -= 12 * XP_NS_PER_SECOND;
    forge(&session);
    assert_true(xp_session_read(&read, segment));
    assert_false(xp_session_current(&read, segment));
    assert_int_equal(start(&read, (xp_session_options_t){0}), 0);
}

static void test_an_impossible_session_is_none(void **state)
{
    xp_session_t good;
    xp_session_t bad[5];

    (void)state;
    assert_int_equal(start(&good, (xp_session_options_t){0}), 0);
    bad[0] = bad[1] = bad[2] = bad[3] = bad[4] = good;
    bad[0].options.event = 1000;
    bad[1].options.interval = 0;
    bad[2].options.depth = XP_SESSION_MAX_DEPTH + 1;
    bad[3].options.seconds = UINT32_MAX;
    bad[4].start_ns += 1000 * XP_NS_PER_SECOND;
    for (size_t i = 0; i < 5; i++) {
        forge(&bad[i]);
        assert_false(xp_session_read(&good, segment));
    }
}

static void test_random_bytes_lock_nothing(void **state)
{
    unsigned char *bytes = (unsigned char *)xp_sampler_region(segment);
    xp_session_t session;
    xp_library_t library;
    uint64_t random = 3;

    (void)state;
    for (size_t i = 0; i < sizeof(xp_sampler_region_t); i++) {
        bytes[i] = (unsigned char)xp_random_below(&random, 256);
    }
    for (unsigned i = 0; i <= XP_MAX_LIBRARIES; i++) {
        assert_false(xp_library_table_read(&library, &xp_sampler_region(segment)->libraries, i));
    }
    assert_int_equal(start(&session, (xp_session_options_t){.pid = getpid()}), APR_EINVAL);
    xp_workers_add_self(xp_sampler_region(segment));
    assert_int_equal(start(&session, (xp_session_options_t){.pid = getpid()}), 0);
}

/*
 * Stacks are strings, innermost first. Native: '@' is the interpreter, '#' generated code, a digit
 * any other function. Script: a capital was entered from C, 'x' is a built-in function whose code
 * is '7'.
 */
static void check_stack_merge(const char *native, bool rooted, const char *script,
                              const char *expected)
{
    static xp_script_stack_t scripts;
    const uintptr_t interpreter[XP_INTERPRETER_PARTS] = {'@', '%'};
    xp_native_frame_t natives[16];
    xp_record_frame_t frames[32];
    char woven[33] = {0};

    for (size_t i = 0; native[i]; i++) {
        natives[i] = (xp_native_frame_t){(uintptr_t)native[i],
                                         native[i] == '#' ? XP_CODE_GENERATED : XP_CODE_FUNCTION};
    }
    scripts.whole = true;
    for (scripts.count = 0; script[scripts.count]; scripts.count++) {
        char letter = script[scripts.count];

        scripts.frames[scripts.count] =
            (xp_script_frame_t){{.kind = letter == 'x' ? XP_RECORD_BUILTIN : XP_RECORD_SCRIPT,
                                 .place = (uint64_t)letter},
                                letter == 'x' ? '7' : 0,
                                letter < 'a'};
    }
    size_t count = xp_stack_merge(
        frames, 32, &(xp_stacks_t){natives, strlen(native), rooted, &scripts, interpreter});

    for (size_t i = 0; i < count; i++) {
        woven[i] = (char)frames[i].place;
    }
    assert_string_equal(woven, expected);
}

static void test_stack_merge(void **state)
{
    (void)state;
    check_stack_merge("321", true, "", "321");
    check_stack_merge("87@1", true, "xbA", "87xbA@1");
    check_stack_merge("@27%1", true, "dCxbA", "dC@27xbA%1");
    /* The built-in function jumped to its helper. */
    check_stack_merge("8@1", true, "xA", "8xA@1");
    /* The callback's frame is pushed, but the interpreter is not called yet; and the reverse. */
    check_stack_merge("27@1", true, "CxA", "C27xA@1");
    check_stack_merge("@27@1", true, "xA", "@27xA@1");
    /* A regex's generated code, under the interpreter and under a JIT. */
    check_stack_merge("#7@1", true, "xA", "#7xA@1");
    check_stack_merge("#8#1", true, "xbA", "#8x#bA1");
    /* A fiber's machine stack ends early. */
    check_stack_merge("@2", false, "CxbA", "C@2xbA");
    check_stack_merge("", false, "xbA", "xbA");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_one_session_at_a_time, clear_region),
        cmocka_unit_test_setup(test_a_session_that_nobody_ends_expires, clear_region),
        cmocka_unit_test_setup(test_an_impossible_session_is_none, clear_region),
        cmocka_unit_test_setup(test_random_bytes_lock_nothing, clear_region),
        cmocka_unit_test(test_stack_merge),
    };

    apr_initialize();
    apr_pool_create(&pool, NULL);
    segment = aligned_alloc(4096, XP_REGIONS_END);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    free(segment);
    apr_terminate();
    return failures;
}
