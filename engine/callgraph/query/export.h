/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_QUERY_EXPORT_H
#define XP_CALLGRAPH_QUERY_EXPORT_H

#include "engine/base/buffer.h"
#include "engine/callgraph/graph.h"

/**
 * Write the graph as XHProf JSON, which reads back as the same graph. `as` and `io` appear only
 * if a reader could not derive them, so a single profile looks as any profiler's does.
 */
void xp_graph_write_json(xp_buffer_t *out, const xp_graph_t *graph);

#endif
