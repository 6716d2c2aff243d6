/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_MONITORS_RESOLVER_H
#define XP_PHP_MONITORS_RESOLVER_H

#include <php.h>

/*
 * Finds the watched functions as a request loads them, has them timed before their first call,
 * and reports why one cannot be.
 */

/** Look for every target anew: at a request's start, and when the monitors change. */
void xp_resolver_restart(void);

/** Look for those not yet found. @param file the one just compiled, or NULL */
void xp_resolver_search(const zend_op_array *file);

#endif
