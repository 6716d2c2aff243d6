/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_MONITORS_OPEN_CALLS_H
#define XP_PHP_MONITORS_OPEN_CALLS_H

#include <php.h>

/*
 * The monitored calls that have begun and not ended, in one stack for each fiber. The stacks are in
 * malloc's memory: a fatal error discards the C stack, and PHP's heap counts toward the site's
 * memory_limit.
 */

/** Beyond this depth in one fiber, calls are dropped and counted. */
#define XP_MAX_OPEN_CALLS 65536

/** Begin a call for each of these watches, unless the frame's call has begun already. */
void xp_calls_enter(const zend_execute_data *frame, uint32_t slots);

/** Whether the innermost open call is this frame's. */
bool xp_calls_is_open(const zend_execute_data *frame);

/** End the frame's call, if it is open. Give the result or the exception. */
void xp_calls_leave(const zend_execute_data *frame, const zval *result,
                    const zend_object *exception);

/** End every open call, after a fatal error. */
void xp_calls_leave_all(void);

/** Keep the calls of these watches, and forget the others without counting them. */
void xp_calls_keep_only(uint32_t slots);

/** At the request's end. */
void xp_calls_reset(void);

#endif
