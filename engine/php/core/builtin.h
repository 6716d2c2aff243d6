/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_BUILTIN_H
#define XP_PHP_CORE_BUILTIN_H

#include <php.h>

/* Finds and calls PHP's built-in functions. */

/** The built-in function of this lower-case name in a table of functions, or NULL. */
zend_internal_function *xp_builtin_in(const HashTable *table, const char *name);

/** A private copy of a function, which neither disable_functions nor a monitor can touch. */
typedef struct {
    zend_internal_function function; /* its handler is NULL if this PHP lacks it */
} xp_builtin_t;

/** At start-up. */
xp_builtin_t xp_builtin_find(const char *name);

/** The same for a method. Both names are in lower case. */
xp_builtin_t xp_builtin_find_method(const char *class_name, const char *name);

/** Call it with at most three arguments, unseen by observers. A missing function gives null. */
void xp_builtin_call(zval *result, xp_builtin_t *builtin, const zval *arguments, uint32_t count);

/** Call a method without arguments, on an object of its class. */
void xp_builtin_call_method(zval *result, xp_builtin_t *method, zend_object *object);

#endif
