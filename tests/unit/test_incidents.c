/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/incidents.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <apr_file_io.h>
#include <apr_general.h>
#include <apr_strings.h>
#include <cmocka.h>

#include "engine/watch/records/files.h"
#include "engine/watch/upkeep.h"

#define START_US (INT64_C(1767225600) * XP_SECOND)

static apr_pool_t *pool;
static xp_settings_t settings;
static xp_segment_t segment;
static xp_records_t *records;
static xp_incidents_t *incidents;
static apr_array_header_t *signals;
static int64_t now_us;

/* No store can be read here, so the incidents have no cause. */
static apr_status_t refuse_reader(xp_store_reader_t **reader, const xp_store_config_t *config,
                                  uint64_t deadline_ns, apr_pool_t *reader_pool)
{
    (void)reader;
    (void)config;
    (void)deadline_ns;
    (void)reader_pool;
    return APR_EGENERAL;
}

static const xp_store_t store = {.open_reader = refuse_reader};

static json_t *list_nothing(apr_pool_t *list_pool)
{
    return xp_json_keep(json_object(), list_pool);
}

static int set_up(void **state)
{
    (void)state;
    apr_pool_clear(pool);
    apr_cpystrn(settings.state_dir, "state-XXXXXX", sizeof settings.state_dir);
    assert_non_null(mkdtemp(settings.state_dir));
    records = xp_records_open(&settings, NULL, pool);
    incidents = xp_incidents_open(records, pool);
    signals = apr_array_make(pool, 64, sizeof(xp_signal_t));
    now_us = START_US;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    return nftw(settings.state_dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void look(void)
{
    xp_inquiry_t inquiry = {{.store = &store}, &segment, list_nothing, now_us};

    while (xp_incidents_update(incidents, signals, inquiry, pool)) {
    }
    (void)xp_incidents_save(incidents, now_us);
}

static void raise_signal(xp_signal_kind_t kind, const char *vhost, int64_t since_us)
{
    xp_signal_t signal = {.key = (uint64_t)signals->nelts + 1,
                          .kind = kind,
                          .since_us = since_us,
                          .vhost = vhost,
                          .endpoint = kind == XP_SIGNAL_SATURATED ? "" : "backup",
                          .origin = XP_ORIGIN_JOB};

    APR_ARRAY_PUSH(signals, xp_signal_t) = signal;
    look();
}

static void clear_signals_at(int64_t time_us)
{
    now_us = time_us - XP_SECOND;
    look();
    now_us = time_us;
    apr_array_clear(signals);
    look();
}

static const json_t *shown(void)
{
    return xp_view_list(xp_records_all(records, pool), "incident", now_us, pool);
}

static bool ends_as_accepted(xp_signal_kind_t kind, int64_t opened_after_us, int64_t lasted_us)
{
    int64_t since_us = now_us;

    now_us += opened_after_us;
    raise_signal(kind, "", since_us);
    clear_signals_at(since_us + lasted_us);
    assert_int_equal(xp_record_time(shown(), "0.end"), now_us);
    return json_is_true(xp_json_at(shown(), "0.accepted"));
}

static void a_recovery_after_a_day_is_not_called_the_new_normal(void **state)
{
    (void)state;
    assert_true(ends_as_accepted(XP_SIGNAL_SLOWER, XP_MINUTE, XP_DAY + XP_SECOND));
    assert_true(ends_as_accepted(XP_SIGNAL_JOB_MISSED, 3 * XP_HOUR, XP_DAY + 3 * XP_HOUR));

    /* A daily job skips one run, and later fails three times. */
    assert_false(ends_as_accepted(XP_SIGNAL_JOB_MISSED, 3 * XP_HOUR, XP_DAY + XP_SECOND));
    assert_false(ends_as_accepted(XP_SIGNAL_FAILING, XP_DAY + XP_SECOND, 4 * XP_DAY));
    assert_false(ends_as_accepted(XP_SIGNAL_SATURATED, XP_MINUTE, XP_DAY + XP_SECOND));
}

static void a_trouble_that_returns_after_an_erasure_is_shown(void **state)
{
    (void)state;
    raise_signal(XP_SIGNAL_FAILING, "shop", now_us);
    clear_signals_at(now_us + XP_MINUTE);
    xp_records_erase(records, json_array_get(shown(), 0), now_us, pool);
    assert_int_equal(json_array_size(shown()), 0);
    raise_signal(XP_SIGNAL_FAILING, "shop", now_us);
    assert_int_equal(json_array_size(shown()), 1);
}

static void a_saturation_opens_however_many_incidents_are_open(void **state)
{
    (void)state;
    for (int i = 0; i <= XP_MAX_OPEN_INCIDENTS; i++) {
        raise_signal(XP_SIGNAL_SLOWER, apr_itoa(pool, i), now_us);
    }
    assert_int_equal(json_array_size(shown()), XP_MAX_OPEN_INCIDENTS);
    now_us += XP_SECOND;
    raise_signal(XP_SIGNAL_SATURATED, "", now_us);
    assert_string_equal(xp_json_string_at(shown(), "0.kind"), "saturated");
}

static void a_store_that_cannot_be_read_delays_only_the_first_incident(void **state)
{
    xp_inquiry_t inquiry = {{.store = &store}, &segment, list_nothing, now_us};
    xp_signal_t signal = {
        .key = 1, .kind = XP_SIGNAL_FAILING, .since_us = now_us, .vhost = "a", .endpoint = "GET /"};

    (void)state;
    APR_ARRAY_PUSH(signals, xp_signal_t) = signal;
    for (size_t round = 0; round < 4; round++) {
        assert_int_equal(xp_incidents_update(incidents, signals, inquiry, pool), round < 3);
        assert_int_equal(json_array_size(xp_incidents_current(incidents)), round == 3);
    }
    signal.key = 2;
    signal.vhost = "b";
    APR_ARRAY_PUSH(signals, xp_signal_t) = signal;
    assert_false(xp_incidents_update(incidents, signals, inquiry, pool));
    assert_int_equal(json_array_size(xp_incidents_current(incidents)), 2);
}

static size_t traces_kept_after_a_day(xp_upkeep_t *upkeep)
{
    json_t *evidence;

    now_us += XP_DAY;
    xp_upkeep_run(upkeep, now_us, pool);
    assert_int_equal(xp_records_details(&evidence, records, json_array_get(shown(), 0), pool), 0);
    return json_object_size(json_object_get(evidence, "traces"));
}

static void expired_examples_go_once_the_disk_works_again(void **state)
{
    xp_upkeep_t upkeep = {.records = records, .source.config.max_age_us = XP_HOUR};
    const char *draft = xp_watch_path(settings.state_dir, "draft", pool);

    (void)state;
    raise_signal(XP_SIGNAL_FAILING, "shop", now_us);
    clear_signals_at(now_us + XP_MINUTE);
    assert_int_equal(xp_records_put_details(records, json_array_get(shown(), 0),
                                            xp_json_pack(pool, "{s{ss}}", "traces", "a", ""), pool),
                     0);
    assert_int_equal(apr_dir_make(draft, APR_FPROT_OS_DEFAULT, pool), 0);
    assert_int_equal(traces_kept_after_a_day(&upkeep), 1);
    assert_int_equal(apr_dir_remove(draft, pool), 0);
    assert_int_equal(traces_kept_after_a_day(&upkeep), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_recovery_after_a_day_is_not_called_the_new_normal, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_trouble_that_returns_after_an_erasure_is_shown, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_saturation_opens_however_many_incidents_are_open, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_store_that_cannot_be_read_delays_only_the_first_incident,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(expired_examples_go_once_the_disk_works_again, set_up,
                                        tear_down),
    };

    apr_initialize();
    apr_pool_create(&pool, NULL);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failures;
}
