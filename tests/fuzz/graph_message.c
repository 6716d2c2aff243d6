/* SPDX-License-Identifier: Apache-2.0 */

/* A call graph as a probe sends it to the collector. */

#include "engine/callgraph/measure/graph_message.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    xp_graph_t *graph = xp_graph_make(xp_fuzz_pool());
    xp_callgraph_request_t request;

    if (xp_graph_message_read(graph, &request, data, size)) {
        XP_FUZZ_CHECK(graph->edges[0].caller == XP_NO_SYMBOL);
        for (uint32_t i = 1; i < graph->edge_count; i++) {
            const xp_edge_t *edge = &graph->edges[i];

            XP_FUZZ_CHECK(edge->caller < graph->symbol_count && edge->callee < graph->symbol_count);
            XP_FUZZ_CHECK(edge->caller != edge->callee);
        }
    }
    return 0;
}
