/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/measure/graph_message.h"

#include <string.h>

#include "engine/callgraph/measure/graph_builder.h"
#include "engine/encoding/wire.h"

/*
 * Trace id, endpoint, method, labels and time; the names; then for each edge its caller + 1, its
 * callee and its metrics. The first edge is the root's. The segment's layout version covers this
 * format.
 */

static bool is_sent(int metric)
{
    return (XP_GRAPH_BUILDER_METRICS & XP_METRIC_BIT(metric)) != 0;
}

void xp_graph_message_write(xp_buffer_t *message, const xp_graph_t *graph,
                            const xp_callgraph_request_t *request)
{
    message->limit = XP_GRAPH_MESSAGE_SIZE_MAX;
    xp_wire_put_text(message, request->trace_id);
    xp_wire_put_text(message, request->endpoint);
    xp_wire_put_text(message, request->method);
    xp_wire_put_text(message, request->site_labels);
    xp_wire_put_signed(message, request->time);
    xp_buffer_varint(message, graph->symbol_count);
    for (uint32_t symbol = 0; symbol < graph->symbol_count; symbol++) {
        xp_wire_put_text(message, xp_graph_name(graph, symbol));
    }
    xp_buffer_varint(message, graph->edge_count);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const xp_edge_t *edge = &graph->edges[i];

        xp_buffer_varint(message, edge->caller == XP_NO_SYMBOL ? 0 : edge->caller + 1);
        xp_buffer_varint(message, edge->callee);
        for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
            if (is_sent(metric)) {
                xp_wire_put_signed(message, edge->cost.of[metric]);
            }
        }
    }
}

bool xp_graph_message_send(const xp_ring_t *ring, const xp_buffer_t *message, uint64_t id,
                           uint32_t collect_id)
{
    xp_piece_head_t head = {.message = id, .collect_id = collect_id, .size = message->length};

    while (head.offset < message->length) {
        size_t left = message->length - head.offset;
        size_t length = left < XP_GRAPH_MESSAGE_PIECE_MAX ? left : XP_GRAPH_MESSAGE_PIECE_MAX;

        if (!xp_ring_push(ring, &head, sizeof head, message->data + head.offset, length)) {
            return false;
        }
        head.offset += (uint32_t)length;
    }
    return true;
}

static const char *optional_text(xp_wire_t *wire)
{
    const char *text = xp_wire_text(wire);

    return *text != '\0' ? text : NULL;
}

/* Each name must be new, so that the symbols get the numbers that they had. */
static bool read_names(xp_graph_t *graph, xp_wire_t *wire)
{
    size_t count = xp_wire_count(wire);

    for (size_t i = 0; i < count; i++) {
        const char *name = xp_wire_text(wire);
        uint32_t symbol;

        if (*name == '\0' || !xp_graph_intern(&symbol, graph, name, strlen(name)) || symbol != i) {
            return false;
        }
    }
    return count > 0 && strcmp(xp_graph_name(graph, 0), XP_GRAPH_ROOT) == 0;
}

static bool read_edges(xp_graph_t *graph, xp_wire_t *wire)
{
    size_t count = xp_wire_count(wire);

    for (size_t i = 0; i < count; i++) {
        uint32_t caller = (uint32_t)xp_wire_number(wire, graph->symbol_count);
        uint32_t callee = (uint32_t)xp_wire_number(wire, graph->symbol_count - 1);
        bool is_root = i == 0;
        xp_edge_t *edge;

        if ((caller == 0) != is_root || (callee == 0) != is_root || caller == callee + 1) {
            return false;
        }
        edge = xp_graph_edge(graph, is_root ? XP_NO_SYMBOL : caller - 1, callee);
        if (edge == NULL) {
            return false;
        }
        for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
            edge->cost.of[metric] = is_sent(metric) ? xp_wire_signed(wire) : 0;
        }
    }
    return count > 0;
}

bool xp_graph_message_read(xp_graph_t *graph, xp_callgraph_request_t *request, const void *bytes,
                           size_t length)
{
    xp_wire_t wire = xp_wire_open(bytes, length);

    request->trace_id = optional_text(&wire);
    request->endpoint = optional_text(&wire);
    request->method = optional_text(&wire);
    request->site_labels = optional_text(&wire);
    request->time = xp_wire_signed(&wire);
    if (!read_names(graph, &wire) || !read_edges(graph, &wire) || wire.damaged ||
        wire.at != wire.end) {
        return false;
    }
    graph->metrics = XP_GRAPH_BUILDER_METRICS;
    xp_graph_finish(graph);
    return true;
}
