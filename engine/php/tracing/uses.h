/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_USES_H
#define XP_PHP_TRACING_USES_H

#include <php.h>

/*
 * Learns secrets from what the script does with a value, whatever its name or shape: it checks it
 * as a password, or binds it to a statement that fails.
 */

/**
 * A value, or an array of them, that was bound to a statement that has failed. Frameworks put
 * those into the exception's message.
 */
void xp_uses_add_bound(const zval *value);

#endif
