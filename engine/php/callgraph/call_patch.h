/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CALLGRAPH_CALL_PATCH_H
#define XP_PHP_CALLGRAPH_CALL_PATCH_H

#include "engine/php/core/compat.h"

/*
 * PHP compiles most calls to specialised opcodes, which skip the hooks zend_execute_ex and
 * zend_execute_internal. While a call graph is recorded, those opcodes are patched to use PHP's own
 * general handler, which calls both hooks. A patched call is correct in any worker, and only a
 * little slower.
 *
 * opcache shares opcodes among workers. So the patches are listed in memory that the same workers
 * share, and are undone when the last graph ends. Each graph holds a lease. If its worker dies or
 * takes too long, the next request in any worker ends the lease.
 */

#define XP_CALL_PATCH_LEASES 16 /* graphs at once, for each opcache */
#define XP_CALL_PATCH_LEASE_SECONDS 600

/** Call this in the process that workers are forked from, or xp_call_patch_begin() always fails. */
void xp_call_patch_startup(void);
void xp_call_patch_shutdown(void);

/** End stale leases. Call it at each request's start: it costs one load unless code is patched. */
void xp_call_patch_expire(void);

/** @return false if all leases are taken, or the patches are being undone */
bool xp_call_patch_begin(void);

/** Patches the calls that this code makes. */
void xp_call_patch_apply(const zend_op_array *code);

/** @return false if calls may have been missed: the lease ran out, or the list was full */
bool xp_call_patch_end(void);

#endif
