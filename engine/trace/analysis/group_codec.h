/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_GROUP_CODEC_H
#define XP_TRACE_ANALYSIS_GROUP_CODEC_H

#include "engine/encoding/record.h"
#include "engine/trace/analysis/digest.h"

/*
 * The stored form of a trace's groups, before compression. Decoding takes any bytes, and its result
 * points into them and into the names.
 */

void xp_groups_encode(xp_buffer_t *out, const apr_array_header_t *groups, xp_names_t *names);

/** @return NULL if the bytes are damaged */
apr_array_header_t *xp_groups_decode(xp_wire_t wire, xp_names_t *names, apr_pool_t *pool);

/** One group, for formats that embed it. */
void xp_group_put(xp_encoder_t *encoder, const xp_group_t *group);

/** @return false for a kind that only a later release knows; the caller skips that group */
bool xp_group_get(xp_group_t *group, xp_decoder_t *decoder);

#endif
