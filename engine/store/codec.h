/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CODEC_H
#define XP_CODEC_H

#include "engine/store/record.h"
#include "engine/trace/digest.h"

/*
 * The stored forms of a trace and of its groups, before compression. Decoding takes any bytes, and
 * what it gives points into them and into the names.
 */

void xp_trace_encode(xp_buffer_t *out, const xp_trace_t *trace, xp_names_t *names);

typedef enum {
    XP_DECODE_SAMPLES, /* The trace's own members, frames, stacks and samples; no other list. */
    XP_DECODE_ALL,
} xp_decode_t;

/** @return a sanitized trace, to which no frames should be added; NULL if the bytes are damaged */
xp_trace_t *xp_trace_decode(xp_wire_t wire, xp_decode_t how_much, xp_names_t *names,
                            apr_pool_t *pool);

void xp_groups_encode(xp_buffer_t *out, const apr_array_header_t *groups, xp_names_t *names);

/** @return NULL if the bytes are damaged */
apr_array_header_t *xp_groups_decode(xp_wire_t wire, xp_names_t *names, apr_pool_t *pool);

/** One group, for formats that embed it. */
void xp_group_put(xp_encoder_t *encoder, const xp_group_t *group);
void xp_group_get(xp_group_t *group, xp_decoder_t *decoder);

#endif
