/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/callgraph_intake.h"

#include <stdlib.h>
#include <string.h>

#include "engine/callgraph/measure/collect_request.h"
#include "engine/callgraph/measure/graph_message.h"
#include "engine/services/callgraphs.h"

/*
 * All of this runs on the work thread. A graph thus waits in the ring until it can be stored,
 * where it outlasts a collector that is killed.
 */

#define ARRIVALS_MAX 16

/* A graph message of which some pieces have come. */
typedef struct {
    xp_piece_head_t next; /* What its next piece must start with. */
    char *bytes;
} arrival_t;

typedef struct {
    xp_segment_t *segment;
    xp_ring_reader_t reader;
    arrival_t arrivals[ARRIVALS_MAX];
    unsigned oldest;
    apr_pool_t *scratch;
} intake_t;

/** NULL if the graph fills no collect request, or one that has been replaced. */
static const char *name_collection(xp_segment_t *segment, uint32_t id, apr_pool_t *pool)
{
    xp_collect_request_t collect;

    xp_collect_request_read(&collect, segment, apr_time_sec(xp_clock_wall_us()));
    return id != 0 && id == collect.id ? xp_collect_request_name(&collect, pool) : NULL;
}

static void store(intake_t *intake, const char *bytes, size_t length, uint32_t collect_id)
{
    xp_callgraph_request_t request;
    xp_graph_t *graph;
    apr_pool_t *pool;
    bool stored = false;

    apr_pool_create(&pool, intake->scratch);
    graph = xp_graph_make(pool);
    if (xp_graph_message_read(graph, &request, bytes, length)) {
        request.collection = name_collection(intake->segment, collect_id, pool);
        stored = xp_callgraph_keep(graph, &request, pool) == APR_SUCCESS;
    } else {
        xp_count(intake->segment, XP_COUNTER_LOST_CALL_GRAPHS, 1);
    }
    xp_collect_request_report(intake->segment, collect_id, stored);
    apr_pool_destroy(pool);
}

static void forget(arrival_t *arrival)
{
    free(arrival->bytes);
    *arrival = (arrival_t){0};
}

/* A graph message whose sender died or found the ring full stays until its place is needed. */
static arrival_t *arrival_for(intake_t *intake, const xp_piece_head_t *head)
{
    arrival_t *arrival;

    if (head->offset == 0) {
        arrival = &intake->arrivals[intake->oldest++ % ARRIVALS_MAX];
        forget(arrival);
        *arrival = (arrival_t){*head, malloc(head->size)};
        return arrival->bytes != NULL ? arrival : NULL;
    }
    for (arrival = intake->arrivals; arrival < intake->arrivals + ARRIVALS_MAX; arrival++) {
        if (arrival->bytes != NULL && memcmp(&arrival->next, head, sizeof *head) == 0) {
            return arrival;
        }
    }
    return NULL;
}

static void receive(void *context, const void *record, size_t length)
{
    intake_t *intake = context;
    const char *piece = (const char *)record + sizeof(xp_piece_head_t);
    xp_piece_head_t head;
    arrival_t *arrival;

    if (length <= sizeof head) {
        return;
    }
    memcpy(&head, record, sizeof head);
    length -= sizeof head;
    if (head.size > XP_GRAPH_MESSAGE_SIZE_MAX || head.offset + length > head.size) {
        xp_count(intake->segment, XP_COUNTER_LOST_CALL_GRAPHS, 1);
    } else if (length == head.size) {
        store(intake, piece, length, head.collect_id);
    } else if ((arrival = arrival_for(intake, &head)) != NULL) {
        memcpy(arrival->bytes + head.offset, piece, length);
        arrival->next.offset += (uint32_t)length;
        if (arrival->next.offset == head.size) {
            store(intake, arrival->bytes, head.size, head.collect_id);
            forget(arrival);
        }
    } else if (head.offset + length == head.size) {
        xp_count(intake->segment, XP_COUNTER_LOST_CALL_GRAPHS, 1);
        xp_collect_request_report(intake->segment, head.collect_id, false);
    }
}

static void work(void *state, apr_pool_t *scratch)
{
    intake_t *intake = state;
    xp_ring_t ring = xp_callgraph_ring(intake->segment);

    intake->scratch = scratch;
    xp_ring_drain(&ring, &intake->reader, xp_clock_now(), receive, intake);
    xp_count(intake->segment, XP_COUNTER_LOST_CALL_GRAPHS, intake->reader.lost);
    intake->reader.lost = 0;
}

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    intake_t *intake = apr_pcalloc(collector->pool, sizeof *intake);

    intake->segment = collector->segment;
    intake->reader.buffer_size = sizeof(xp_piece_head_t) + XP_GRAPH_MESSAGE_PIECE_MAX;
    intake->reader.buffer = apr_palloc(collector->pool, intake->reader.buffer_size);
    *state = intake;
    return APR_SUCCESS;
}

static void stop(void *state)
{
    intake_t *intake = state;

    for (int i = 0; i < ARRIVALS_MAX; i++) {
        forget(&intake->arrivals[i]);
    }
}

const xp_service_t xp_callgraph_intake_service = {
    .name = "call graph intake", .start = start, .work = work, .stop = stop};
