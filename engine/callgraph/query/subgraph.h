/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_QUERY_SUBGRAPH_H
#define XP_CALLGRAPH_QUERY_SUBGRAPH_H

#include "engine/callgraph/query/analysis.h"

/**
 * Replace an analysis by that of one function and what it calls, with only the costs that arose
 * under that function. Its own calls are exact. Edges do not say which caller a deeper call served,
 * so each callee's edges are divided in proportion to the edges into it. `total` stays the whole's.
 * @param root becomes the function's symbol in the new graph
 * @param deadline on xp_clock_now()
 * @return APR_TIMEUP or APR_ENOMEM
 */
apr_status_t xp_analysis_narrow(xp_analysis_t *analysis, uint32_t *root, uint64_t deadline,
                                apr_pool_t *pool);

#endif
