/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a worker may put in the trace region, through the assembler and the decoder. The input is
 * a list of chunks: one byte of run, sequence and flags, two of length, then the events.
 */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/base/text.h"
#include "engine/trace/journal/assembler.h"
#include "engine/trace/journal/decode.h"
#include "engine/trace/journal/slots.h"

#define START_US 1000

static void check_text(const char *text)
{
    for (size_t left = strlen(text), step; left > 0; left -= step, text += step) {
        step = xp_utf8_length(text, left);
        XP_FUZZ_CHECK(step > 0);
    }
}

static void check_stack(const xp_trace_t *trace, xp_stack_t stack)
{
    size_t depth = 0;

    XP_FUZZ_CHECK(stack < (xp_stack_t)trace->nodes->nelts);
    for (; stack != XP_STACK_NONE; stack = xp_trace_stack_parent(trace, stack)) {
        XP_FUZZ_CHECK(++depth <= XP_MAX_RECORDED_DEPTH);
        check_text(xp_trace_stack_frame(trace, stack)->name);
    }
}

static void check_trace(const xp_trace_t *trace)
{
    int64_t latest = 0;

    check_text(trace->url);
    XP_FUZZ_CHECK(trace->duration_us >= 0 && trace->status < 1000);
    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        XP_FUZZ_CHECK(sample->start_us >= latest && sample->duration_us > 0);
        latest = sample->start_us;
        check_stack(trace, sample->stack);
    }
    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);

        XP_FUZZ_CHECK(call->start_us >= 0 && call->duration_us >= 0);
        check_text(call->subject);
        check_text(call->error);
        check_stack(trace, call->stack);
    }
    for (int i = 0; i < trace->phases->nelts; i++) {
        XP_FUZZ_CHECK(XP_AT(trace->phases, i, xp_trace_phase_t)->duration_us >= 0);
    }
}

static void push_chunks(xp_segment_t *segment, const uint8_t *data, size_t size)
{
    xp_ring_t ring = xp_trace_ring(segment);

    while (size >= 3) {
        size_t length = data[1] | (size_t)data[2] << 8;
        xp_chunk_header_t header = {
            .run = data[0] & 3U,
            .sequence = data[0] >> 2 & 3U,
            .flags = (uint16_t)(data[0] >> 4 | XP_CHUNK_KEEP),
            .start_us = START_US + (data[0] & 3U),
        };

        length = length < size - 3 ? length : size - 3;
        xp_ring_push(&ring, &header, sizeof header, data + 3, length);
        data += 3 + length;
        size -= 3 + length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static xp_segment_t *segment;
    static xp_assembler_t *assembler;
    static uint64_t now_ns;

    if (!segment) {
        segment = memset(aligned_alloc(4096, XP_REGIONS_END), 0, XP_REGIONS_END);
        assembler = xp_assembler_create(segment);
    }
    push_chunks(segment, data, size);
    xp_assembler_drain(assembler, now_ns);
    if (xp_assembler_peek(assembler, &(xp_trace_id_t){{0}})) {
        now_ns += 60 * XP_NS_PER_SECOND;
        xp_assembler_drain(assembler, now_ns);
    }
    for (xp_trace_chunks_t *chunks = xp_assembler_take(assembler), *next; chunks; chunks = next) {
        next = chunks->next;
        check_trace(xp_record_decode(chunks->chunks, START_US + 5000, xp_fuzz_pool()).trace);
        xp_assembler_release(assembler, chunks);
    }
    return 0;
}
