/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_MEASURE_GRAPH_MESSAGE_H
#define XP_CALLGRAPH_MEASURE_GRAPH_MESSAGE_H

#include "engine/base/buffer.h"
#include "engine/callgraph/graph.h"
#include "engine/shm/ring.h"

/*
 * A measured graph on its way from a probe to the collector. It can be larger than one of the
 * ring's records, so it travels in pieces.
 */

#define XP_GRAPH_MESSAGE_SIZE_MAX ((size_t)2 << 20)
#define XP_GRAPH_MESSAGE_PIECE_MAX ((size_t)256 << 10)

/** The request that the probe measured. Texts may hold any bytes; long ones are cut. */
typedef struct {
    const char *trace_id;    /* In hex; becomes the profile's id. NULL if the request has none. */
    const char *endpoint;    /* The `endpoint` label, or NULL. */
    const char *method;      /* The `method` label, or NULL. */
    const char *collection;  /* The `collection` label, or NULL. The collector adds it. */
    int64_t time;            /* When the request began, in Unix seconds. */
    const char *site_labels; /* The text of XP_LABELS_VARIABLE, or NULL. */
} xp_callgraph_request_t;

/** Starts each record. One message's pieces arrive in order, mixed with other messages' pieces. */
typedef struct {
    uint64_t message;    /* Identifies the message among those in transit. */
    uint32_t collect_id; /* The collect request that it fills, or 0. */
    uint32_t offset;
    uint64_t size; /* Of the whole message. */
} xp_piece_head_t;

/** The request's texts must not be NULL. A message that is too large sets the buffer's `failed`. */
void xp_graph_message_write(xp_buffer_t *message, const xp_graph_t *graph,
                            const xp_callgraph_request_t *request);

/** @return false if the ring had no room for all of it */
bool xp_graph_message_send(const xp_ring_t *ring, const xp_buffer_t *message, uint64_t id,
                           uint32_t collect_id);

/**
 * Fill an empty graph and finish it. The request's texts point into the bytes, or are NULL.
 * @return false if the bytes are not a valid message
 */
bool xp_graph_message_read(xp_graph_t *graph, xp_callgraph_request_t *request, const void *bytes,
                           size_t length);

#endif
