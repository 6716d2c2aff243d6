/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_CODEC_V1_H
#define XP_TRACE_CODEC_V1_H

#include "engine/encoding/record.h"
#include "engine/trace/trace.h"

/*
 * Reads the parts of a stored trace that version 1 laid out differently. It had three lists where
 * there is now one list of calls, and it kept their totals in the trace's own record.
 */

/** Read the trace's own members. */
void xp_trace_v1_get(xp_trace_t *trace, xp_decoder_t *decoder);

/** Read the current list as calls, if it holds queries, remote calls or spans. */
void xp_trace_v1_get_calls(xp_trace_t *trace, xp_decoder_t *decoder, size_t count);

#endif
