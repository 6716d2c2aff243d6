/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_DEPLOYS_WORDPRESS_H
#define XP_WATCH_DEPLOYS_WORDPRESS_H

#include "engine/encoding/json.h"
#include "engine/trace/trace.h"

/*
 * Notices updates of WordPress, its plugins and its themes. Traces tell where a site's files are.
 * Another thread then reads those, since a site's disk may be slow.
 */
typedef struct xp_wordpress_t xp_wordpress_t;

xp_wordpress_t *xp_wordpress_open(const char *state_dir, apr_pool_t *pool);

/** For the thread that has the traces. */
void xp_wordpress_note(xp_wordpress_t *wordpress, const xp_trace_t *trace);

/**
 * For the other thread, every second: look at the site whose turn it is.
 * @return a new record of its deploy, or NULL
 */
json_t *xp_wordpress_check(xp_wordpress_t *wordpress, int64_t now_us, apr_pool_t *scratch);

#endif
