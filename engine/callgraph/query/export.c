/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/export.h"

#include "engine/callgraph/query/format.h"
#include "engine/encoding/json_writer.h"

static unsigned metrics_to_write(const xp_graph_t *graph)
{
    unsigned metrics = graph->metrics & ~XP_METRIC_BIT(XP_METRIC_AS);

    if (metrics & XP_METRIC_BIT(XP_METRIC_CPU)) {
        metrics &= ~XP_METRIC_BIT(XP_METRIC_IO);
    }
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const int64_t *of = graph->edges[i].cost.of;

        if (of[XP_METRIC_AS] != 1) {
            metrics |= XP_METRIC_BIT(XP_METRIC_AS);
        }
        if (of[XP_METRIC_IO] != xp_saturating_subtract(of[XP_METRIC_WT], of[XP_METRIC_CPU])) {
            metrics |= graph->metrics & XP_METRIC_BIT(XP_METRIC_IO);
        }
    }
    return metrics;
}

static void write_edge(xp_json_writer_t *json, const xp_graph_t *graph, const xp_edge_t *edge,
                       unsigned metrics)
{
    bool is_root = edge->caller == XP_NO_SYMBOL;
    const char *key[] = {is_root ? "" : xp_graph_name(graph, edge->caller),
                         is_root ? "" : XP_GRAPH_ARROW, xp_graph_name(graph, edge->callee)};

    xp_json_write_key(json, key, sizeof key / sizeof *key);
    xp_json_begin_object(json, NULL);
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metrics & XP_METRIC_BIT(metric)) {
            xp_json_write_literal(json, xp_metric_names[metric],
                                  xp_format_exact(edge->cost.of[metric]).text);
        }
    }
    xp_json_end_object(json);
}

void xp_graph_write_json(xp_buffer_t *out, const xp_graph_t *graph)
{
    unsigned metrics = metrics_to_write(graph);
    xp_json_writer_t json = {.out = out};

    xp_json_begin_object(&json, NULL);
    for (uint32_t i = 0; i < graph->edge_count && !out->failed; i++) {
        write_edge(&json, graph, &graph->edges[i], metrics);
    }
    xp_json_end_object(&json);
    xp_buffer_char(out, '\n');
}
