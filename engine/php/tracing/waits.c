/* SPDX-License-Identifier: Apache-2.0 */
/* Sleeps and locks, and other built-in functions in which a request can hang. */
#include "engine/php/tracing/activity.h"
#include "engine/php/tracing/builtins.h"

#include <ext/standard/flock_compat.h>

static void describe_wait(const xp_pending_call_t *activity, void *subject)
{
    const xp_wrapped_call_t *call = subject;
    const zend_string *name = call->frame->func->common.function_name;

    xp_activity_write(activity, false);
    xp_journal_string(&xp_run.journal, name ? ZSTR_VAL(name) : "");
}

static void record_wait(const xp_wrapped_call_t *call)
{
    uint64_t cache_us = xp_activity_total_us(XP_CALL_CACHE);
    xp_pending_call_t activity;

    xp_activity_begin(&activity, (xp_call_kind_t)call->detail, 0, describe_wait, (void *)call);
    xp_wrapped_run(call);

    /* session_start() may read from a cache, and that time must not count twice. */
    cache_us = xp_activity_total_us(XP_CALL_CACHE) - cache_us;
    xp_activity_end(&activity,
                    &(xp_outcome_t){.start_us = cache_us > 0 ? activity.start_us + cache_us : 0});
}

static void record_flock(const xp_wrapped_call_t *call)
{
    const zval *operation = xp_frame_argument(call->frame, (uint32_t)call->detail, IS_LONG);
    xp_wrapped_call_t locking = *call;

    locking.detail = XP_CALL_LOCK;
    if (operation && ((Z_LVAL_P(operation) & PHP_LOCK_UN) == PHP_LOCK_UN ||
                      (Z_LVAL_P(operation) & PHP_LOCK_NB))) {
        xp_wrapped_run(call);
    } else {
        record_wait(&locking);
    }
}

static void show_stack(const xp_wrapped_call_t *call)
{
    xp_blocking_begin();
    xp_wrapped_run(call);
    xp_blocking_end();
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {NULL, "sleep", record_wait, XP_CALL_SLEEP},
        {NULL, "usleep", record_wait, XP_CALL_SLEEP},
        {NULL, "time_nanosleep", record_wait, XP_CALL_SLEEP},
        {NULL, "time_sleep_until", record_wait, XP_CALL_SLEEP},
        {NULL, "session_start", record_wait, XP_CALL_SESSION_LOCK},
        {NULL, "sem_acquire", record_wait, XP_CALL_LOCK},
        {NULL, "flock", record_flock, 2},
        {"splfileobject", "flock", record_flock, 1},
        {NULL, "curl_multi_select", show_stack, 0},
        {NULL, "gethostbyname", show_stack, 0},
        {NULL, "mysqli_connect", show_stack, 0},
        {NULL, "mysqli_real_connect", show_stack, 0},
        {NULL, "pg_connect", show_stack, 0},
        {"mysqli", "__construct", show_stack, 0},
        {"mysqli", "real_connect", show_stack, 0},
        {"pdo", "__construct", show_stack, 0},
    };

    XP_BUILTINS_WRAP(wrappings);
}

const xp_recorder_t xp_wait_recorder = {.install = install};
