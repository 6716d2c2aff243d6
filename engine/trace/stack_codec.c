/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/stack_codec.h"

/* This table is the stored format. Add members at its end; never move or remove one. */
#define M(type, member) XP_MEMBER(type, xp_trace_frame_t, member)
static const xp_member_t FRAME[] = {M(NAME, name), M(NAME, file), M(U32, line), {XP_MEMBER_END, 0}};

static int branch_end(const apr_array_header_t *nodes, int first)
{
    int end = first + 1;

    while (end < nodes->nelts && XP_AT(nodes, end, xp_trace_node_t)->parent == (uint32_t)end - 1) {
        end++;
    }
    return end;
}

void xp_stacks_put(xp_encoder_t *encoder, const xp_trace_t *trace)
{
    const apr_array_header_t *nodes = trace->nodes;
    xp_buffer_t *scratch = xp_buffer_create(trace->pool);
    uint32_t *places = apr_pcalloc(trace->pool, (size_t)trace->frames->nelts * sizeof *places);
    uint32_t written = 0;

    for (int i = 0; encoder->names && i < trace->frames->nelts; i++) {
        xp_idmap_prefetch(&encoder->names->shared, XP_AT(trace->frames, i, xp_trace_frame_t)->hash);
    }
    xp_buffer_varint(encoder->out, (uint64_t)nodes->nelts - 1);
    for (int i = 1, end = 1; i < nodes->nelts; i++) {
        const xp_trace_node_t *node = XP_AT(nodes, i, xp_trace_node_t);
        const xp_trace_frame_t *frame = XP_AT(trace->frames, node->frame, xp_trace_frame_t);

        if (i == end) {
            end = branch_end(nodes, i);
            xp_buffer_varint(encoder->out, (uint64_t)i - 1 - node->parent);
            xp_buffer_varint(encoder->out, (uint64_t)(end - i));
        }
        if (places[node->frame] != 0) {
            xp_buffer_varint(encoder->out, places[node->frame]);
        } else {
            xp_record_put_shared(encoder, FRAME, frame, frame->hash, scratch);
            places[node->frame] = encoder->names ? 0 : ++written;
        }
    }
}

static void hash_frame(void *object)
{
    xp_trace_frame_t *frame = object;

    frame->hash = xp_trace_frame_hash(frame->name, frame->file, frame->line);
}

static uint32_t push_frame(xp_trace_t *trace, xp_decoder_t *decoder)
{
    xp_record_get_shared(apr_array_push(trace->frames), sizeof(xp_trace_frame_t), decoder, FRAME,
                         hash_frame);
    return (uint32_t)trace->frames->nelts - 1;
}

static uint32_t get_frame(xp_trace_t *trace, xp_decoder_t *decoder)
{
    xp_wire_t *wire = &decoder->wire;
    xp_trace_frame_t frame;

    if (decoder->names) {
        xp_record_get_shared(&frame, sizeof frame, decoder, FRAME, hash_frame);
        return xp_trace_add_frame(trace, &frame);
    }
    if (wire->at == wire->end || *wire->at == 0) {
        return push_frame(trace, decoder);
    }
    uint64_t place = xp_wire_number(wire, (uint64_t)trace->frames->nelts);

    wire->damaged |= place == 0;
    return (uint32_t)place - 1;
}

static void get_branches(xp_trace_t *trace, xp_decoder_t *decoder)
{
    xp_wire_t *wire = &decoder->wire;
    size_t count = xp_wire_number(wire, XP_RECORD_MAX_LIST);

    for (size_t done = 0; done < count && !wire->damaged;) {
        size_t parent = done - xp_wire_number(wire, done);
        size_t end = done + xp_wire_number(wire, count - done);

        for (; done < end && !wire->damaged; parent = ++done) {
            xp_trace_node_t node = {(xp_stack_t)parent, get_frame(trace, decoder)};

            APR_ARRAY_PUSH(trace->nodes, xp_trace_node_t) = node;
        }
    }
}

/* A list of frames, then each node's distance from its parent and from the next unused frame. */
static void get_version_1(xp_trace_t *trace, xp_decoder_t *decoder)
{
    xp_wire_t *wire = &decoder->wire;
    uint64_t next_frame = 0;
    size_t count = xp_wire_number(wire, XP_RECORD_MAX_LIST);

    for (; count > 0 && !wire->damaged; count--) {
        push_frame(trace, decoder);
    }
    count = xp_wire_number(wire, XP_RECORD_MAX_LIST);
    for (size_t i = 1; i <= count && !wire->damaged; i++) {
        xp_stack_t parent = (xp_stack_t)(i - 1 - xp_wire_number(wire, i - 1));
        uint64_t frame = next_frame - (uint64_t)xp_wire_signed(wire);

        wire->damaged |= frame >= (uint64_t)trace->frames->nelts;
        APR_ARRAY_PUSH(trace->nodes, xp_trace_node_t) = (xp_trace_node_t){parent, (uint32_t)frame};
        next_frame = frame >= next_frame ? frame + 1 : next_frame;
    }
}

void xp_stacks_get(xp_trace_t *trace, xp_decoder_t *decoder)
{
    (decoder->version == 1 ? get_version_1 : get_branches)(trace, decoder);
}
