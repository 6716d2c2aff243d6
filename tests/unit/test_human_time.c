/* SPDX-License-Identifier: Apache-2.0 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <apr_general.h>

#include "engine/time/human_time.h"

#include <cmocka.h>

#define US INT64_C(1000000)
#define NOW (1774958400 * US) /* Tuesday 2026-03-31 12:00 UTC */

static apr_pool_t *pool;

static const xp_zone_t *zone_named(const char *name)
{
    const xp_zone_t *zone;
    xp_problem_t problem;

    assert_true(xp_zone_load(&zone, &problem, name, pool));
    return zone;
}

/* Each of the inputs, which end with NULL, must mean that moment of UTC. */
static void expect(const char *zone, const char *utc, ...)
{
    va_list inputs;

    va_start(inputs, utc);
    for (const char *text; (text = va_arg(inputs, const char *)) != NULL;) {
        xp_problem_t problem;
        int64_t time_us;
        char shown[32];
        struct tm date;

        if (!xp_human_time_parse(&time_us, &problem, text, NOW, zone_named(zone))) {
            fail_msg("%s: %s", text, problem.message);
        }
        strftime(shown, sizeof shown, "%F %T", gmtime_r(&(time_t){time_us / US}, &date));
        if (strcmp(shown, utc) != 0) {
            fail_msg("%s gave %s, not %s", text, shown, utc);
        }
    }
    va_end(inputs);
}

static void test_relative_times(void **state)
{
    (void)state;
    expect("", "2026-03-31 12:00:00", "now", " NOW ", "noon", "12pm", "0 seconds ago", NULL);
    expect("", "2026-03-31 11:30:00", "30 minutes ago", "30 min ago", "-30 minutes", "30m",
           "now-30m", "30\u00A0minutes\u00A0ago", "0.5h", "half an hour ago", NULL);
    expect("", "2026-03-31 10:30:00", "1 hour 30 minutes ago", "1.5 hours ago", "1h30m",
           "1 hour and 30 minutes ago", NULL);
    expect("", "2026-03-31 11:00:00", "an hour ago", "1h ago", "last hour", "one hour ago", NULL);
    expect("", "2026-03-31 11:50:00", "ten minutes ago", "last 10 minutes", NULL);
    expect("", "2026-03-31 13:00:00", "+1 hour", "in 1 hour", NULL);
    expect("", "2026-03-24 12:00:00", "a week ago", "7d", "last week", NULL);
    expect("", "2026-02-28 12:00:00", "1 month ago", NULL);
    expect("", "2024-03-31 12:00:00", "2 years ago", NULL);
    expect("", "2026-03-29 14:00:00", "2 days ago 14:00", "2 days ago at 2pm", NULL);
}

static void test_days_and_clocks(void **state)
{
    (void)state;
    expect("", "2026-03-31 00:00:00", "today", "midnight", "12am", "tuesday", NULL);
    expect("", "2026-03-31 09:15:00", "09:15", "9:15 AM", "today 9:15", NULL);
    expect("", "2026-03-31 15:00:00", "3pm", "3 pm", NULL);
    expect("", "2026-03-30 00:00:00", "yesterday", "last monday", "mon", "2026-03-30", "2026/03/30",
           "March 30", "30th March", NULL);
    expect("", "2026-03-24 00:00:00", "last tuesday", NULL);
    expect("", "2025-12-25 00:00:00", "Dec 25", NULL);
    expect("", "2026-03-30 14:05:00", "yesterday 14:05", "14:05 yesterday", "2026-03-30 14:05",
           "2026-03-30T16:05:00+02:00", "2026-03-30T16:05:00 02:00", "2026-03-30T14:05:00.250Z",
           "2026-03-30T09:05-0500", "30 March 2026 2:05pm", "March 30, 2026 2:05\u202FPM",
           "Mon, 30 Mar 2026 14:05:00 GMT", "30/Mar/2026:14:05:00 +0000",
           "[30/Mar/2026:16:05:00 +0200]", "[Mon Mar 30 14:05:00.123456 2026]",
           "[30-Mar-2026 14:05:00 UTC]", "Mon Mar 30 2026 16:05:00 GMT+0200", "@1774879500",
           "1774879500", "1774879500.75", "1774879500000", NULL);
    expect("", "1970-01-01 00:00:00", "0", "@0", NULL);
}

static void test_zones(void **state)
{
    (void)state;
    expect("Europe/Paris", "2026-03-30 12:05:00", "yesterday 14:05", "2026-03-30 12:05 UTC", NULL);
    expect("Europe/Paris", "2026-03-28 13:00:00", "saturday 14:00", NULL);
    expect("Europe/Paris", "2026-03-29 01:30:00", "2026-03-29 02:30", NULL); /* skipped */
    expect("Europe/Paris", "2026-10-25 00:30:00", "2026-10-25 02:30", NULL); /* occurs twice */
    expect("Pacific/Kiritimati", "2026-03-31 10:00:00", "today", NULL);
    expect("-05:30", "2026-03-31 05:30:00", "today", NULL);
    expect(" 02:00", "2026-03-30 22:00:00", "today", NULL);
}

static void test_fractions_are_kept(void **state)
{
    xp_problem_t problem;
    int64_t time_us;

    (void)state;
    assert_true(xp_human_time_parse(&time_us, &problem, "1774879500.000017", NOW, zone_named("")));
    assert_int_equal(time_us, 1774879500 * US + 17);
}

static void test_refusals(void **state)
{
    static const struct {
        const char *text;
        size_t column;
    } cases[] = {{"03/04/2026", 1},
                 {"2026-02-30", 1},
                 {"2026-13-01", 1},
                 {"25:00", 1},
                 {"13pm", 1},
                 {"9:5", 1},
                 {"30", 1},
                 {"20260330", 1},
                 {"5 fortnights ago", 1},
                 {"today soon", 7},
                 {"9:00 10:00", 6},
                 {"today monday", 1},
                 {"999999999 years ago", 1},
                 {"14:00+25:00", 6},
                 {"ago", 1},
                 {"99999999999999", 1}};

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        xp_problem_t problem;
        int64_t time_us;

        if (xp_human_time_parse(&time_us, &problem, cases[i].text, NOW, zone_named(""))) {
            fail_msg("%s was accepted", cases[i].text);
        }
        assert_int_equal(problem.column, cases[i].column);
    }
}

/* From 1970 to 2100, which is far past each file's list of transitions. */
static void test_offsets_agree_with_the_c_library(void **state)
{
    static const char *const names[] = {
        "America/New_York", "Europe/Dublin",     "Australia/Lord_Howe", "Asia/Kolkata",
        "America/Santiago", "Africa/Casablanca", "America/Nuuk",        "Etc/GMT+5"};

    (void)state;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const xp_zone_t *zone = zone_named(names[i]);

        setenv("TZ", names[i], 1);
        tzset();
        for (time_t time = 0; time < 4102444800; time += 61 * 3600 + 7) {
            struct tm local;

            assert_int_equal(xp_zone_offset(zone, time), localtime_r(&time, &local)->tm_gmtoff);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_relative_times),
        cmocka_unit_test(test_days_and_clocks),
        cmocka_unit_test(test_zones),
        cmocka_unit_test(test_fractions_are_kept),
        cmocka_unit_test(test_refusals),
        cmocka_unit_test(test_offsets_agree_with_the_c_library),
    };
    int failed;

    apr_initialize();
    apr_pool_create(&pool, NULL);
    failed = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failed;
}
