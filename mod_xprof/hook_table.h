/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_HOOK_TABLE_H
#define XP_HOOK_TABLE_H

#include "mod_xprof/module.h"

/** One module's function on one of httpd's request hooks. */
typedef struct {
    const char *module; /* "mod_rewrite", "core" */
    const char *hook;   /* "translate_name" */
    int arity;
} xp_hook_name_t;

/** An array of xp_hook_name_t: every hook that can be monitored, in the order of a request. */
apr_array_header_t *xp_hook_names(apr_pool_t *pool);

#endif
