/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_SUM_H
#define XP_CALLGRAPH_SUM_H

#include <errno.h>

#include "engine/callgraph/pack.h"

/** A sum would have more edges, symbols or name bytes than graph.h allows. */
#define XP_GRAPH_TOO_LARGE E2BIG

/** The bytes are not a packed graph, or are of a later format. */
#define XP_GRAPH_DAMAGED EBADMSG

/** Adds up packed graphs. Every byte is checked; after a failure the sum is of no use. */
typedef struct xp_sum_t xp_sum_t;

xp_sum_t *xp_sum_make(apr_pool_t *pool);

/** The sum so far. The first graph added keeps its order of symbols and edges. */
xp_graph_t *xp_sum_graph(const xp_sum_t *sum);

void xp_sum_clear(xp_sum_t *sum);

/** The edges of all graphs added, counting those they share each time. */
uint64_t xp_sum_edges_added(const xp_sum_t *sum);

/** If so, the next xp_sum_add() with this key needs no `shape`. */
bool xp_sum_knows(const xp_sum_t *sum, const xp_shape_key_t *key);

/** @return XP_GRAPH_TOO_LARGE or XP_GRAPH_DAMAGED */
apr_status_t xp_sum_add(xp_sum_t *sum, const xp_packed_t *packed);

#endif
