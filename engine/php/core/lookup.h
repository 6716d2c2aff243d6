/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CORE_LOOKUP_H
#define XP_PHP_CORE_LOOKUP_H

#include <php.h>

/* Finds classes and functions by name. */

/** From a table with lower-case keys. It runs no autoloader and takes nothing from PHP's heap. */
void *xp_find_by_name(const HashTable *table, const char *name);

#endif
