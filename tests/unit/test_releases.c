/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/deploys/releases.h"

#include <setjmp.h>
#include <stdarg.h>

#include <apr_general.h>
#include <apr_strings.h>
#include <cmocka.h>

#include "engine/trace/paths.h"
#include "engine/watch/records/view.h"

static const xp_settings_t settings;
static apr_pool_t *pool;
static xp_releases_t *releases;
static int64_t now_us;

static int set_up(void **state)
{
    (void)state;
    apr_pool_clear(pool);
    releases = xp_releases_create(&settings, pool);
    now_us = INT64_C(1767225600) * XP_SECOND;
    return 0;
}

/* A request, ten minutes after the last. @return the deploy that it shows, or NULL */
static const json_t *visit(const char *script, const char *version)
{
    apr_pool_t *trace_pool;

    apr_pool_create(&trace_pool, pool);

    xp_trace_t *trace = xp_trace_create(trace_pool);

    now_us += 10 * XP_MINUTE;
    trace->start_us = now_us;
    trace->origin = XP_ORIGIN_HTTP;
    trace->vhost = "shop";
    trace->script = script;
    trace->php_version = version;
    xp_trace_find_release(trace);

    json_t *deploy = xp_json_keep(xp_releases_add(releases, trace), pool);

    apr_pool_destroy(trace_pool);
    return deploy;
}

static void restart(void)
{
    xp_buffer_t *saved = xp_buffer_create(pool);

    xp_releases_encode(saved, releases);
    releases = xp_releases_create(&settings, pool);
    assert_true(xp_releases_decode(releases, xp_wire_open(saved->data, saved->length)));
}

static void a_new_php_is_one_deploy_across_a_restart(void **state)
{
    (void)state;
    assert_null(visit("/www/index.php", "8.2.7"));
    assert_null(visit("/www/cart.php", "8.2.7"));
    restart();

    const json_t *deploy = visit("/www/index.php", "8.3.1");

    assert_string_equal(xp_json_string_at(deploy, "source"), "php");
    assert_string_equal(xp_json_string_at(deploy, "name"), "PHP 8.3.1");
    assert_string_equal(xp_json_string_at(deploy, "vhost"), "shop");
    assert_int_equal(xp_record_time(deploy, "time"), now_us);
    assert_null(visit("/www/cart.php", "8.3.1"));
    assert_string_equal(xp_json_string_at(visit("/www/cart.php", "8.2.7"), "name"), "PHP 8.2.7");
}

static void two_versions_side_by_side_are_no_deploy(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++) {
        assert_null(visit("/www/index.php", "8.3.1"));
        assert_null(visit("/www/forum/index.php", "7.4.33"));
    }
}

static void a_new_php_is_noticed_in_a_new_directory(void **state)
{
    const char *script = "/www/releases/42/index.php";

    (void)state;
    assert_null(visit("/www/releases/41/index.php", "8.2.7"));
    assert_string_equal(xp_json_string_at(visit(script, "8.3.1"), "name"), "42");
    assert_string_equal(xp_json_string_at(visit(script, "8.3.1"), "name"), "PHP 8.3.1");
}

static void many_scripts_leave_room_for_directories(void **state)
{
    (void)state;
    for (int i = 0; i < 21000; i++) {
        assert_null(visit(apr_psprintf(pool, "/www/pages/%d.php", i), "8.2.7"));
    }
    assert_null(visit("/app/releases/1/index.php", "8.2.7"));
    assert_non_null(visit("/app/releases/2/index.php", "8.2.7"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_new_php_is_one_deploy_across_a_restart, set_up),
        cmocka_unit_test_setup(two_versions_side_by_side_are_no_deploy, set_up),
        cmocka_unit_test_setup(a_new_php_is_noticed_in_a_new_directory, set_up),
        cmocka_unit_test_setup(many_scripts_leave_room_for_directories, set_up),
    };

    apr_initialize();
    apr_pool_create(&pool, NULL);

    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failures;
}
