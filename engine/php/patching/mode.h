/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_PATCHING_MODE_H
#define XP_PHP_PATCHING_MODE_H

#include "engine/shm/probe_registry.h"

/** In MINIT. */
void xp_mode_startup(void);

/** Once every extension has its settings: decides whether patching is safe. */
void xp_mode_post_startup(void);

/** A pool or a virtual host may have settings of its own that forbid patching. */
void xp_mode_begin_request(void);

void xp_mode_shutdown(void);

/**
 * How this PHP can time user functions, for monitors and call graphs alike. XP_TIMING_OBSERVER
 * is known from MINIT on, so that a part's startup can register its observer; XP_TIMING_PATCH
 * only from post_startup on. XP_TIMING_PATCH becomes XP_TIMING_NONE, even in mid-request, when any
 * worker turns the JIT on. So ask after getting hold of a function, and before patching it.
 */
xp_timing_t xp_mode_timing(void);

/** Whether patches may be taken out, which stays safe after the JIT was turned on. */
bool xp_mode_may_unpatch(void);

bool xp_mode_is_opcache_on(void);

/** Whether opcache's JIT is on, or a script could turn it on. */
bool xp_mode_can_jit(void);

/** Why the timing is XP_TIMING_NONE, and the remedy; otherwise empty. */
const char *xp_mode_reason(void);

#endif
