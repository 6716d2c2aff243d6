/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_BUILTINS_H
#define XP_PHP_TRACING_BUILTINS_H

#include <php.h>

/* Wraps PHP's built-in functions, so that their calls can be recorded. */

/** One call of a wrapped function. */
typedef struct {
    zend_execute_data *frame;
    zval *result;
    zif_handler original;
    int detail; /* from the wrapping */
} xp_wrapped_call_t;

/** Must call xp_wrapped_run() exactly once. It is used only while a run is recorded. */
typedef void xp_wrapper_fn(const xp_wrapped_call_t *call);

typedef struct {
    const char *class_name; /* in lower case, like the name; NULL for a function */
    const char *name;
    xp_wrapper_fn *wrapper;
    int detail;
} xp_wrapping_t;

/**
 * Call this at start-up, with a list that lasts until shutdown. Functions that this PHP lacks are
 * skipped. There is room for 1,024 in all, and PHP's error log names each one beyond that.
 */
void xp_builtins_wrap(const xp_wrapping_t *wrappings, size_t count);

#define XP_BUILTINS_WRAP(array) xp_builtins_wrap(array, sizeof(array) / sizeof *(array))

/**
 * Wrap a function that an extension makes during a request, and so is in no table. It may be given
 * again. It is never restored, so it must not be called after xp_builtins_restore().
 */
void xp_builtin_wrap_unlisted(zend_internal_function *function, const xp_wrapping_t *wrapping);

void xp_builtins_restore(void);

static inline void xp_wrapped_run(const xp_wrapped_call_t *call)
{
    call->original(call->frame, call->result);
}

/** Argument number `position`, from 1, if it was passed with this type; otherwise NULL. */
static inline zval *xp_frame_argument(zend_execute_data *frame, uint32_t position, int type)
{
    if (position > ZEND_CALL_NUM_ARGS(frame)) {
        return NULL;
    }
    zval *argument = ZEND_CALL_ARG(frame, position);
    return Z_TYPE_P(argument) == type ? argument : NULL;
}

/** Is this the address of a built-in function? It is not dereferenced. */
bool xp_builtin_exists_at(const void *address);

/** Prepare for xp_builtin_exists_at(), which otherwise does so at its first call. */
void xp_builtins_index(void);

#endif
