/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/monitors/timers.h"

#include "engine/base/hot.h"
#include "engine/monitor/table.h"
#include "engine/php/monitors/open_calls.h"

/*
 * Times built-in functions by swapping their handlers. That is not safe for a method, because a
 * user class that inherits it copies the handler into opcache's memory. Methods are timed through
 * zend_execute_internal instead.
 */

/*
 * The real handlers, by the address of the function's name. An entry stays after the swap is
 * undone, because a closure made meanwhile still calls time_function().
 */
static HashTable originals;
static bool has_originals;

static zend_function *swapped[XP_MAX_MONITORS];
static int swapped_count;

static void (*next_execute_internal)(zend_execute_data *frame, zval *result);
static bool wants_methods XP_HOT_DATA;

/* The JIT copies handlers into shared code, which may lead here in a worker that swapped nothing.
 */
static zif_handler original_of(const zend_function *function)
{
    uintptr_t key = (uintptr_t)function->common.function_name;
    void *original = has_originals ? zend_hash_index_find_ptr(&originals, key) : NULL;

    return original ? (zif_handler)original : function->internal_function.handler;
}

static void leave(const zend_execute_data *frame, const zval *result)
{
    xp_calls_leave(frame, EG(exception) ? NULL : result, EG(exception));
}

static void ZEND_FASTCALL time_function(zend_execute_data *frame, zval *result)
{
    zif_handler original = original_of(frame->func);

    xp_calls_enter(frame, xp_monitors_watching(frame->func));
    original(frame, result);
    leave(frame, result);
}

static void time_method(zend_execute_data *frame, zval *result)
{
    const zend_function *function = frame->func;
    /* Closure::__invoke is made for one call, and frees itself before it returns. */
    bool is_lasting = !(function->common.fn_flags & ZEND_ACC_CALL_VIA_TRAMPOLINE);
    uint32_t slots = function->common.scope && is_lasting ? xp_monitors_watching(function) : 0;

    if (slots) {
        xp_calls_enter(frame, slots);
    }
    (next_execute_internal ? next_execute_internal : execute_internal)(frame, result);
    if (slots) {
        leave(frame, result);
    }
}

static void hook_methods(bool is_hooked)
{
    static bool is_in_chain;

    if (is_hooked && !is_in_chain) {
        next_execute_internal = zend_execute_internal;
        zend_execute_internal = time_method;
        is_in_chain = true;
    } else if (!is_hooked && zend_execute_internal == time_method) {
        /*
         * Unhook only if no other extension has hooked on top. Otherwise stay, and pass calls on.
         */
        zend_execute_internal = next_execute_internal;
        is_in_chain = false;
    }
}

static void restore_functions(void)
{
    while (swapped_count > 0) {
        zend_function *function = swapped[--swapped_count];

        if (function->internal_function.handler == time_function) {
            function->internal_function.handler = original_of(function);
        }
    }
}

void xp_builtin_timer_attach(zend_function *function)
{
    if (function->common.scope) {
        wants_methods = true;
        hook_methods(true);
    } else if (function->internal_function.handler != time_function &&
               swapped_count < XP_MAX_MONITORS) {
        if (!has_originals) {
            zend_hash_init(&originals, 8, NULL, NULL, true);
            has_originals = true;
        }
        /*
         * Keep the first handler seen. A later one may be another extension's wrapper around this.
         */
        zend_hash_index_add_ptr(&originals, (uintptr_t)function->common.function_name,
                                (void *)function->internal_function.handler);
        function->internal_function.handler = time_function;
        swapped[swapped_count++] = function;
    }
}

XP_HOT void xp_builtin_timer_suspend(bool is_suspended)
{
    if (wants_methods) {
        hook_methods(!is_suspended);
    }
}

void xp_builtin_timer_detach_all(void)
{
    wants_methods = false;
    hook_methods(false);
    restore_functions();
}

void xp_builtin_timer_shutdown(void)
{
    if (has_originals) {
        zend_hash_destroy(&originals);
        has_originals = false;
    }
}
