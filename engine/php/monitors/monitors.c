/* SPDX-License-Identifier: Apache-2.0 */
/* The probe's part for monitors. It applies the shared table of monitors to each request. */
#include "engine/php/core/probe.h"

#include <zend_observer.h>

#include "engine/base/hot.h"
#include "engine/php/patching/breakpoint.h"
#include "engine/php/patching/mode.h"
#include "engine/php/monitors/open_calls.h"
#include "engine/php/values/parameters.h"
#include "engine/php/monitors/resolver.h"
#include "engine/php/monitors/targets.h"
#include "engine/php/monitors/timers.h"

/* Errors that end the request, whatever handler the site has set. */
#define FATAL_ERRORS (E_ERROR | E_CORE_ERROR | E_COMPILE_ERROR)

/* Between request_start and request_end, if the request has a segment. */
static xp_monitor_table_t *table XP_HOT_DATA;
static bool has_instrumented XP_HOT_DATA;

static void instrument(void)
{
    has_instrumented = true;
    xp_targets_forget_functions();
    xp_builtin_timer_detach_all();
    xp_breakpoints_catch_exceptions(XP_CATCH_FOR_MONITORS, xp_mode_timing() == XP_TIMING_PATCH);
    xp_resolver_restart();
}

static bool is_following(void)
{
    return table && xp_probe_segment();
}

static void keep_up(void)
{
    if (xp_watch_set_is_stale(&xp_targets, table)) {
        xp_calls_keep_only(xp_targets_update(table));
        instrument();
    }
}

uint32_t xp_monitors_watching(const zend_function *function)
{
    if (!is_following() || xp_mode_timing() == XP_TIMING_NONE) {
        return 0;
    }
    keep_up();
    return xp_targets_of(function);
}

bool xp_monitors_lessee(xp_lessee_t *lessee)
{
    *lessee = (xp_lessee_t){xp_probe_epoch(), xp_targets.generation};
    return is_following();
}

/** End the open calls at a fatal error, or they would be charged the shutdown functions' time. */
static void on_error(int type, zend_string *file, uint32_t line, zend_string *message)
{
    (void)file;
    (void)line;
    (void)message;
    if (has_instrumented && (type & FATAL_ERRORS) && !(type & E_DONT_BAIL)) {
        xp_calls_leave_all();
    }
}

static void startup(void)
{
    zend_observer_error_register(on_error);
    if (xp_mode_timing() == XP_TIMING_OBSERVER) {
        xp_observer_timer_startup();
    }
    xp_patch_timer_startup();
}

static void request_start(void)
{
    xp_php_parameters_forget();
    table = xp_probe_segment() ? xp_monitor_table(xp_probe_segment()) : NULL;
    if (table && xp_watch_set_is_stale(&xp_targets, table)) {
        (void)xp_targets_update(table);
    }
    if (table && xp_targets.present) {
        instrument();
    }
}

static void work_start(void)
{
    if (is_following()) {
        keep_up();
    } else {
        request_start();
    }
}

static XP_HOT void file_compiled(zend_op_array *file, const zend_string *name)
{
    (void)name;
    if (is_following()) {
        keep_up();
        if (has_instrumented) {
            xp_resolver_search(file);
        }
    }
}

static void request_end(void)
{
    if (has_instrumented) {
        /* Find functions declared after the last include, so that their monitors report a state. */
        if (is_following()) {
            xp_resolver_search(NULL);
        }
        xp_calls_reset();
        xp_builtin_timer_detach_all();
        xp_breakpoints_catch_exceptions(XP_CATCH_FOR_MONITORS, false);
        has_instrumented = false;
    }
    table = NULL;
}

static void detach(void)
{
    request_end(); /* A worker changes its segment in mid-request. */
    xp_watch_set_clear(&xp_targets);
}

static void shut_down(void)
{
    detach();
    xp_builtin_timer_shutdown();
}

const xp_part_t xp_monitors_part = {
    .startup = startup,
    .request_start = request_start,
    .work_start = work_start,
    .compiling = xp_builtin_timer_suspend,
    .file_compiled = file_compiled,
    .request_end = request_end,
    .detach = detach,
    .shutdown = shut_down,
};
