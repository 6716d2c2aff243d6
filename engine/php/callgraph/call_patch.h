/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CALLGRAPH_CALL_PATCH_H
#define XP_PHP_CALLGRAPH_CALL_PATCH_H

#include "engine/php/core/compat.h"

/*
 * Most calls are compiled to opcodes that ignore zend_execute_ex and zend_execute_internal. While
 * a call graph is made, they are pointed at PHP's own general handler, which heeds both. That is
 * correct in any worker, and only a little slower.
 *
 * opcache shares the opcodes, so the patches are listed in memory that is shared exactly as widely,
 * and are undone when the last graph ends. Each graph holds a lease: if its worker dies, or takes
 * too long, the next request of any worker ends it.
 */

#define XP_CALL_PATCH_LEASES 16 /* graphs at once, for each opcache */
#define XP_CALL_PATCH_LEASE_SECONDS 600

/** In the process that workers are forked from. Without it, no lease is given. */
void xp_call_patch_startup(void);
void xp_call_patch_shutdown(void);

/** Call at each request's start. It costs one load unless something is patched. */
void xp_call_patch_expire(void);

/** @return false if all leases are taken, or the patches are being undone */
bool xp_call_patch_begin(void);

/** Patches the calls that this code makes. */
void xp_call_patch_apply(const zend_op_array *code);

/** @return false if calls may have been missed: the lease ran out, or the list was full */
bool xp_call_patch_end(void);

#endif
