/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_MONITORS_TIMERS_H
#define XP_PHP_MONITORS_TIMERS_H

#include <php.h>

#include "engine/php/patching/patch_lease.h"

/* The three ways to notice a monitored call. Each reports it to open_calls.h. */

/** The watches that name a function, after catching up with any change to the monitors. */
uint32_t xp_monitors_watching(const zend_function *function);

/** Identify this request's server and the state of its monitors. False without a segment. */
bool xp_monitors_lessee(xp_lessee_t *lessee);

/* patch_timer.c: user functions, through breakpoints */

void xp_patch_timer_startup(void);

/* observer_timer.c: every function, through PHP's observer API */

void xp_observer_timer_startup(void);

/* builtin_timer.c: built-in functions and methods, where the observer does not see them */

/** Until the request ends. */
void xp_builtin_timer_attach(zend_function *function);

/** Remove the hook while PHP compiles, or opcache would keep slower opcodes for every call. */
void xp_builtin_timer_suspend(bool is_suspended);

void xp_builtin_timer_detach_all(void);
void xp_builtin_timer_shutdown(void);

#endif
