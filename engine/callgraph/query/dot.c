/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/drawing.h"

#include <math.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/callgraph/query/format.h"

/* Graphviz refuses very long strings, and cannot lay out very wide nodes. */
#define MAX_NAME 400

static void write_name(xp_buffer_t *out, const char *name)
{
    char shortened[MAX_NAME + 1];

    xp_text_copy(shortened, sizeof shortened, name, strnlen(name, MAX_NAME + 4));
    for (const char *at = shortened; *at; at++) {
        if (*at == '&') {
            xp_buffer_text(out, "&amp;");
        } else if (*at == '\\' || *at == '"') {
            xp_buffer_char(out, '\\');
            xp_buffer_char(out, *at);
        } else if (strncmp(at, "\xEF\xBF\xBE", 3) == 0 || strncmp(at, "\xEF\xBF\xBF", 3) == 0) {
            /* Valid in UTF-8, but not in the SVG that Graphviz would copy it to. */
            xp_buffer_printf(out, "\\\\xEF\\\\xBF\\\\x%02X", (unsigned char)at[2]);
            at += 2;
        } else {
            xp_buffer_char(out, *at);
        }
    }
}

static void write_cost(xp_buffer_t *out, const xp_drawing_t *drawing, const xp_cost_t *cost)
{
    int64_t value = xp_cost_shown(cost, drawing->resource);
    int64_t total = drawing->analysis->total.of[drawing->resource];

    xp_buffer_text(out, xp_format_metric(drawing->resource, value).text);
    if (total > 0) {
        xp_buffer_printf(out, " (%s)", xp_format_share(value, total).text);
    }
}

static void write_calls(xp_buffer_t *out, const xp_drawing_t *drawing, const xp_cost_t *cost)
{
    int64_t calls = cost->of[XP_METRIC_CT];

    if (drawing->analysis->graph->metrics & XP_METRIC_BIT(XP_METRIC_CT)) {
        xp_buffer_printf(out, "\\n%s call%s", xp_format_metric(XP_METRIC_CT, calls).text,
                         calls == 1 ? "" : "s");
    }
}

/** 0 to `most`, as a whole number: printing a fraction would depend on the locale. */
static int intensity(int64_t value, int64_t whole, int most)
{
    return value > 0 && whole > 0 ? (int)(most * sqrt(fmin((double)value / (double)whole, 1))) : 0;
}

static void write_node(xp_buffer_t *out, const xp_drawing_t *drawing, size_t position)
{
    const xp_analysis_t *analysis = drawing->analysis;
    const xp_ranked_t *node = &drawing->nodes[position];
    int64_t whole = analysis->inclusive[drawing->nodes[0].symbol].of[drawing->resource];

    xp_buffer_printf(out, "    n%zu [label=\"", position);
    write_name(out, node->name);
    xp_buffer_text(out, "\\ninclusive ");
    write_cost(out, drawing, &analysis->inclusive[node->symbol]);
    xp_buffer_text(out, "\\nexclusive ");
    write_cost(out, drawing, &analysis->exclusive[node->symbol]);
    write_calls(out, drawing, &analysis->inclusive[node->symbol]);
    xp_buffer_printf(out, "\", fillcolor=\"#ff%02x%02x\"];\n",
                     255 - intensity(node->weight, whole, 150),
                     255 - intensity(node->weight, whole, 200));
}

static void write_link(xp_buffer_t *out, const xp_drawing_t *drawing, const xp_link_t *link)
{
    int64_t whole = drawing->analysis->inclusive[drawing->nodes[0].symbol].of[drawing->resource];

    xp_buffer_printf(out, "    n%u -> n%u [", link->from, link->to);
    if (!link->edge) {
        xp_buffer_text(out, "style=dashed];\n");
        return;
    }
    int64_t value = xp_cost_shown(&link->edge->cost, drawing->resource);
    xp_buffer_printf(out, "label=\"%s", xp_format_metric(drawing->resource, value).text);
    write_calls(out, drawing, &link->edge->cost);
    xp_buffer_printf(out, "\", penwidth=%d];\n", 1 + intensity(value, whole, 4));
}

void xp_drawing_write_dot(xp_buffer_t *out, const xp_drawing_t *drawing)
{
    xp_buffer_text(out, "digraph profile {\n"
                        "    node [shape=box, style=filled, fontname=Helvetica, fontsize=11];\n"
                        "    edge [color=gray40, fontname=Helvetica, fontsize=9];\n");
    for (size_t i = 0; i < drawing->node_count; i++) {
        write_node(out, drawing, i);
    }
    for (int i = 0; i < drawing->links->nelts; i++) {
        write_link(out, drawing, &APR_ARRAY_IDX(drawing->links, i, xp_link_t));
    }
    xp_buffer_text(out, "}\n");
}
