/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/export.h"

#include <string.h>

#include "engine/callgraph/query/format.h"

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

/** Names hold no control bytes. */
static void write_name(xp_buffer_t *out, const char *name)
{
    for (;;) {
        size_t plain = strcspn(name, "\\\"");

        xp_buffer_append(out, name, plain);
        if (!name[plain]) {
            return;
        }
        xp_buffer_char(out, '\\');
        xp_buffer_char(out, name[plain]);
        name += plain + 1;
    }
}

static void write_cost(xp_buffer_t *out, const xp_cost_t *cost, unsigned metrics)
{
    const char *separator = "\"";

    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metrics & XP_METRIC_BIT(metric)) {
            xp_buffer_text(out, separator);
            xp_buffer_text(out, xp_metric_names[metric]);
            xp_buffer_text(out, "\":");
            xp_buffer_text(out, xp_format_exact(cost->of[metric]).text);
            separator = ",\"";
        }
    }
}

void xp_graph_write_json(xp_buffer_t *out, const xp_graph_t *graph)
{
    unsigned metrics = metrics_to_write(graph);

    xp_buffer_char(out, '{');
    for (uint32_t i = 0; i < graph->edge_count && !out->failed; i++) {
        const xp_edge_t *edge = &graph->edges[i];

        xp_buffer_text(out, i > 0 ? ",\"" : "\"");
        if (edge->caller != XP_NO_SYMBOL) {
            write_name(out, xp_graph_name(graph, edge->caller));
            xp_buffer_text(out, XP_GRAPH_ARROW);
        }
        write_name(out, xp_graph_name(graph, edge->callee));
        xp_buffer_text(out, "\":{");
        write_cost(out, &edge->cost, metrics);
        xp_buffer_char(out, '}');
    }
    xp_buffer_text(out, "}\n");
}
