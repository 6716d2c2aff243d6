/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_STATE_DIR_H
#define XP_MOD_XPROF_STATE_DIR_H

#include "mod_xprof/module.h"

/* For httpd's parent, which may be root: it touches the directory, and nothing inside. */

/**
 * Create the directory if need be, give it to httpd's user if it is empty, and lock it against
 * other servers. The lock lasts across restarts. Calling this again is cheap, and mends a
 * directory that was deleted.
 * @return APR_EBUSY if another server has it, or the system's error
 */
apr_status_t xp_state_dir_claim(const char *path, apr_pool_t *scratch);

/** In a forked process, so that one that outlives its server does not keep the lock. */
void xp_state_dir_release(void);

#endif
