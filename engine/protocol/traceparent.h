/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROTOCOL_TRACEPARENT_H
#define XP_PROTOCOL_TRACEPARENT_H

#include <stdbool.h>
#include <stdint.h>

/* The headers of W3C Trace Context, by which a request is followed from one service to the next. */

#define XP_SPAN_ID_SIZE 17
#define XP_MAX_TRACESTATE 512

typedef struct {
    char trace_id[33];               /* shared by all requests that follow from the first */
    char parent_id[XP_SPAN_ID_SIZE]; /* the span id of the call that made this request */
    bool is_sampled;
} xp_traceparent_t;

/** @param header any text, or NULL. @return false if it is not a valid traceparent */
bool xp_traceparent_read(xp_traceparent_t *parent, const char *header);

/** Whether the text, which may be NULL, is safe to pass on as a tracestate header. */
bool xp_tracestate_is_valid(const char *header);

/**
 * A span id for one of a trace's calls. Its upper half is a hash of the trace's own id, so that
 * callers and callees can be paired without loading either. It is never 0, and has 63 bits.
 */
uint64_t xp_span_id_make(const char *own_id, uint32_t number);

void xp_span_id_format(char text[XP_SPAN_ID_SIZE], uint64_t span_id);

/** Was the span id, which may be any text, made for the trace that has this id? */
bool xp_span_id_is_from(const char *span_id, const char *own_id);

#endif
