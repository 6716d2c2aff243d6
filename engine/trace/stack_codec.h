/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_STACK_CODEC_H
#define XP_TRACE_STACK_CODEC_H

#include "engine/encoding/record.h"
#include "engine/trace/trace.h"

/*
 * The stored form of a trace's frames and stacks, in the terms of record.h.
 *
 *   stacks  the count of nodes, then branches until they hold that many
 *   branch  how many nodes lie between its parent and itself, its length, a frame for each node
 *   frame   a shared record. Without names, a frame that has come before is 1 + its index instead.
 *
 * Each node of a branch is the parent of the next. With names, a path through the code is then the
 * same bytes in every trace, which is what a compressor finds.
 */

void xp_stacks_put(xp_encoder_t *encoder, const xp_trace_t *trace);

/** Reads version 1 too. */
void xp_stacks_get(xp_trace_t *trace, xp_decoder_t *decoder);

#endif
