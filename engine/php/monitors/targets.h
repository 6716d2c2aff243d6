/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_MONITORS_TARGETS_H
#define XP_PHP_MONITORS_TARGETS_H

#include <php.h>

#include "engine/monitor/watch.h"

/* The PHP functions that this worker watches. A set of them is a mask, with a bit for each slot. */

extern xp_watch_set_t xp_targets;

/** Runs the statement that follows once for each slot of a mask. */
// NOLINTBEGIN(bugprone-macro-parentheses): `slot` is declared here.
#define XP_EACH_SLOT(slot, mask)                                                                   \
    for (uint32_t left_ = (mask), slot; left_ && (slot = (uint32_t)__builtin_ctz(left_), true);    \
         left_ &= left_ - 1)
// NOLINTEND(bugprone-macro-parentheses)

/** Catch up with the table. @return the slots whose watch is the same as before */
uint32_t xp_targets_update(xp_monitor_table_t *table);

/** Functions are known by the addresses of their names, which last for one request. */
void xp_targets_forget_functions(void);

/** The watches that name this function. */
uint32_t xp_targets_of(const zend_function *function);

static inline bool xp_name_is(const zend_string *name, const char *wanted)
{
    return zend_binary_strcasecmp(ZSTR_VAL(name), ZSTR_LEN(name), wanted, strlen(wanted)) == 0;
}

#endif
