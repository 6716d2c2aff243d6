/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_VALUES_VALUE_H
#define XP_PHP_VALUES_VALUE_H

#include "engine/monitor/invocation.h"
#include "engine/php/core/compat.h"

/*
 * PHP calls as queries and captures see them. Values are read straight from memory: no handler,
 * magic method or autoloader runs, and PHP's heap is not touched. Both calls only fill in a few
 * fields; the work is done when the matcher asks for a value.
 */

/**
 * A call at its entry. A user function's frame must have been entered (its RECV opcodes may or may
 * not have run); an internal function's is the one that its handler gets.
 */
void xp_php_invocation_enter(xp_invocation_t *call, const zend_execute_data *frame);

/**
 * A call at its exit. The frame is read only if there is a result, and must then still hold its
 * arguments.
 * @param result    may be a reference or undefined (shown as null); NULL if nothing was returned
 * @param exception what the call threw, or NULL. With neither, the call is shown as ended by exit
 *                  or a fatal error.
 */
void xp_php_invocation_leave(xp_invocation_t *call, const zend_execute_data *frame,
                             const zval *result, const zend_object *exception);

#endif
