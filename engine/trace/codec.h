/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_CODEC_H
#define XP_TRACE_CODEC_H

#include "engine/encoding/record.h"
#include "engine/trace/trace.h"

/*
 * The stored form of a trace, before compression. Decoding takes any bytes, and
 * what it gives points into them and into the names.
 */

/** The trace must be sanitized. */
void xp_trace_encode(xp_buffer_t *out, const xp_trace_t *trace, xp_names_t *names);

typedef enum {
    XP_DECODE_SAMPLES, /* The trace's own members, frames, stacks, samples and links. */
    XP_DECODE_ALL,
} xp_decode_t;

/** @return a sanitized trace, to which no frames should be added; NULL if the bytes are damaged */
xp_trace_t *xp_trace_decode(xp_wire_t wire, xp_decode_t how_much, xp_names_t *names,
                            apr_pool_t *pool);

#endif
