/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_PERMITS_H
#define XP_MOD_XPROF_PERMITS_H

#include "mod_xprof/module.h"

/*
 * Counts what the routes hold, across all of httpd's children and across restarts. A permit is a
 * lock on one byte of an empty file, so the kernel returns the permits of a child that dies, and
 * no write to shared memory can forge one. Any thread may call these, and none of them waits.
 */

typedef enum {
    XP_PERMIT_WORKER,
    XP_PERMIT_CPU,
    XP_PERMIT_MEMORY,
    XP_PERMIT_KINDS
} xp_permit_kind_t;

/** The most permits of one kind. */
#define XP_PERMITS_MAX 64

/** The permits of one holder, a bit for each. Starts as zeros. */
typedef struct {
    uint64_t held[XP_PERMIT_KINDS];
} xp_permits_t;

/** In httpd's parent, before it starts children. */
apr_status_t xp_permits_open(void);

/**
 * Take permits until the holder has `wanted` of this kind.
 * @param total how many exist
 * @return false if too few are free; the holder keeps those that it got
 */
bool xp_permits_take(xp_permits_t *permits, xp_permit_kind_t kind, int wanted, int total);

/** Give back all that the holder has of this kind. */
void xp_permits_return(xp_permits_t *permits, xp_permit_kind_t kind);

#endif
