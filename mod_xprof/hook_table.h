/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_HOOK_TABLE_H
#define XP_MOD_XPROF_HOOK_TABLE_H

#include "mod_xprof/module.h"

/** One module's functions on one of httpd's request hooks. */
typedef struct {
    const char *module; /* "mod_rewrite", "core" */
    const char *hook;   /* "translate_name" */
    int arity;
} xp_hook_name_t;

/** An array of xp_hook_name_t: every hook that can be monitored, in the order of a request. */
apr_array_header_t *xp_hook_names(apr_pool_t *pool);

/**
 * Any request hook. Most take no second argument and one returns nothing; on every ABI that
 * httpd runs on, calling them through this type is the same call.
 */
typedef int xp_hook_function_t(request_rec *r, int argument);

/** One function on a hook. */
typedef struct {
    xp_hook_name_t name;
    xp_hook_function_t **function; /* httpd's own pointer, which it reads at each call. */
    bool has_result;
    bool has_siblings; /* Its module has more functions on this hook. */
    bool is_early;     /* It runs before the profiler's own requests can be told from the site's. */
} xp_hook_entry_t;

/** An array of xp_hook_entry_t for every module but ours. Hooks must have been sorted. */
apr_array_header_t *xp_hook_entries(apr_pool_t *pool);

#endif
