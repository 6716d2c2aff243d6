/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_MEASURE_COLLECT_REQUEST_H
#define XP_CALLGRAPH_MEASURE_COLLECT_REQUEST_H

#include "engine/shm/ring.h"
#include "engine/shm/segment.h"

/*
 * The segment's call-graph region: the standing collect request for graphs of the next requests
 * that match, and the ring in which probes send graphs to the collector. Only placing and
 * cancelling need a lock, the caller's.
 */

#define XP_COLLECT_REQUEST_COUNT_MAX 1000
#define XP_COLLECT_REQUEST_TEXT_SIZE 256
#define XP_COLLECT_REQUEST_LIFE_SECONDS 3600
#define XP_COLLECT_REQUEST_LABEL "collection"

typedef struct {
    uint32_t id; /* 0 until the first is placed. */
    uint32_t count;
    uint32_t remaining; /* Requests still to be chosen. */
    uint32_t collected;
    uint32_t failed;
    uint32_t unmatched; /* PHP requests that came meanwhile, and did not match. */
    bool cancelled;
    int64_t expires;                             /* Unix seconds. */
    int64_t last_taken;                          /* Unix seconds. */
    char url[XP_COLLECT_REQUEST_TEXT_SIZE];      /* What the path and query must contain. */
    char endpoint[XP_COLLECT_REQUEST_TEXT_SIZE]; /* What the endpoint must be, unless empty. */
} xp_collect_request_t;

/** Replaces the collect request with one for `count`, `url` and `endpoint`. */
void xp_collect_request_place(xp_segment_t *segment, const xp_collect_request_t *wanted,
                              int64_t now);

void xp_collect_request_cancel(xp_segment_t *segment);

/** One load: whether requests remain to be chosen. */
bool xp_collect_request_is_open(xp_segment_t *segment);

/** A private copy, with terminated texts. This also closes one that has expired. */
void xp_collect_request_read(xp_collect_request_t *collect, xp_segment_t *segment, int64_t now);

/** Whether the URL holds the collect request's text. Escapes, and "+" for a space, may differ. */
bool xp_collect_request_matches_url(const xp_collect_request_t *collect, const char *url);

/**
 * Whether a request fits an endpoint that is a framework's pattern, such as "GET /orders/{order}".
 * The framework has not yet chosen its route, so it may still choose another that fits too.
 */
bool xp_collect_request_fits_route(const xp_collect_request_t *collect, const char *method,
                                   const char *path);

/** Counts a request that does not match. */
void xp_collect_request_pass(xp_segment_t *segment);

/** Its time and its id, which its graphs get as the label XP_COLLECT_REQUEST_LABEL. */
const char *xp_collect_request_name(const xp_collect_request_t *collect, apr_pool_t *pool);

/** Claims one of the graphs that it asks for. @return false if none remains, or it was replaced */
bool xp_collect_request_take(xp_segment_t *segment, uint32_t id, int64_t now);

/** Tells what became of a claimed request. */
void xp_collect_request_report(xp_segment_t *segment, uint32_t id, bool collected);

xp_ring_t xp_callgraph_ring(xp_segment_t *segment);

#endif
