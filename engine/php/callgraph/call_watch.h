/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_CALLGRAPH_CALL_WATCH_H
#define XP_PHP_CALLGRAPH_CALL_WATCH_H

#include "engine/callgraph/graph.h"

/*
 * Follows every call of one PHP request: through the observer API with xprof.observer=1, and
 * otherwise through PHP's two execute hooks, which are set for that request alone.
 */

/** The deepest nesting that a graph shows. Deeper calls are charged to XP_TOO_DEEP. */
#define XP_CALL_WATCH_DEPTH_MAX 2048
#define XP_TOO_DEEP "(too deep)"

/** In MINIT. */
void xp_call_watch_startup(void);

/** Before the request's first line runs. Without the observer, hold a lease of call_patch.h. */
void xp_call_watch_start(apr_pool_t *pool);

void xp_call_watch_compiling(bool is_compiling);

/** @return the graph, in that pool; NULL if it outgrew a limit */
xp_graph_t *xp_call_watch_stop(void);

#endif
