/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_COMPLETION_H
#define XP_MONITOR_COMPLETION_H

#include <apr_tables.h>

#include "engine/monitor/catalog.h"

#define XP_COMPLETION_MATCHES_MAX 100

typedef struct {
    const char *label;     /* The whole name as it was declared, or an error's message. */
    const char *expansion; /* What to append to the input. */
    const char *kind; /* function, class, method, hook, request, command, option, field or error */
} xp_match_t;

typedef struct {
    /* The start that all expansions share, even those past the limit. */
    const char *expansion;
    apr_array_header_t *matches; /* of xp_match_t, sorted; a name that is complete comes first */
    int total;
} xp_completion_t;

/**
 * List the ways to continue an unfinished query. If it has a syntax error, that is the only match.
 * @param hooks an array of `const char *`, such as "hook:mod_dir:fixups"
 */
void xp_complete(xp_completion_t *completion, const char *text, const xp_catalog_t *catalog,
                 const apr_array_header_t *hooks, apr_pool_t *pool);

#endif
