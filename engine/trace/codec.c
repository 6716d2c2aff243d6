/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/codec.h"

#include "engine/base/varint.h"
#include "engine/trace/codec_v1.h"
#include "engine/trace/stack_codec.h"

/* These tables are the stored format. Add members at a table's end; never move or remove one. */

// clang-format off
#define M(type, member) XP_MEMBER(type, STRUCTURE, member)
#define END {XP_MEMBER_END, 0}

#define STRUCTURE xp_trace_t
static const xp_member_t TRACE[] = {
    M(ID, id), M(U64, start_us), M(U64, response_us), M(U64, duration_us), M(TEXT, method),
    M(TEXT, url), M(TEXT, protocol), M(TEXT, client_ip), M(TEXT, user_agent), M(TEXT, user),
    M(NAME, host), M(TEXT, vhost), M(TEXT, endpoint), M(U32, status), M(U32, pid),
    M(U64, bytes_in), M(U64, bytes_out), M(BOOL, partial), M(NAME, sapi), M(NAME, php_version),
    M(NAME, script), M(NAME, sampling_problem), M(U64, sample_interval_us), M(U64, cpu_user_us),
    M(U64, cpu_system_us), M(U64, memory_peak), M(U64, memory_limit), M(U32, opcache),
    M(U32, memory_stack), M(U64, memory_step), M(U64, retired), M(U64, weight),
    M(U32, origin), M(U64, unlisted_errors),
    M(TEXT, command), M(U32, exit_code), M(BOOL, killed), M(U64, heap_before), M(U64, heap_after),
    M(NAME, job_problem), M(TEXT, route), M(TEXT, route_method), M(TEXT, user_id),
    M(TEXT, traceparent), M(TEXT, parent_id), END};
#undef STRUCTURE

#define STRUCTURE xp_trace_sample_t
static const xp_member_t SAMPLE[] = {M(U64, start_us), M(U64, duration_us), M(U32, stack), END};
#undef STRUCTURE

#define STRUCTURE xp_trace_pair_t
static const xp_member_t PAIR[] = {M(TEXT, name), M(TEXT, value), END};
#undef STRUCTURE

#define STRUCTURE xp_trace_annotation_t
static const xp_member_t ANNOTATION[] = {M(TEXT, name), M(TEXT, value), M(U32, type), END};
#undef STRUCTURE

#define STRUCTURE xp_trace_phase_t
static const xp_member_t PHASE[] = {M(NAME, name), M(U64, start_us), M(U64, duration_us), END};
#undef STRUCTURE

/* A query's usual members come first, so that its mask takes one byte. */
#define STRUCTURE xp_trace_call_t
static const xp_member_t CALL[] = {
    M(U32, kind), M(TEXT, subject), M(NAME, system), M(U64, start_us), M(U64, duration_us),
    M(U32, stack), M(BOOL, prepared), M(TEXT, operation), M(U32, status), M(TEXT, error),
    M(TEXT, detail), M(BOOL, unfinished), M(U32, summed), M(U32, failures), M(U32, repeats),
    M(BOOL, compared), M(U32, hits), M(U32, misses), M(U64, span_id), END};
#undef STRUCTURE

typedef struct {
    uint32_t kind;
    xp_call_total_t total;
} kind_total_t;

#define STRUCTURE kind_total_t
static const xp_member_t TOTAL[] = {M(U32, kind), M(U64, total.count), M(U64, total.time_us), END};
#undef STRUCTURE

#define STRUCTURE xp_trace_error_t
static const xp_member_t ERROR[] = {
    M(NAME, type), M(TEXT, message), M(NAME, file), M(U64, start_us), M(U32, line), M(U32, count),
    M(U32, stack), M(BOOL, silenced), M(BOOL, fatal), M(BOOL, handled), M(NAME, class), END};
#undef STRUCTURE

#define STRUCTURE xp_trace_cut_t
static const xp_member_t CUT[] = {M(NAME, what), M(U64, count), END};
#undef STRUCTURE

/* By their stored numbers. Only version 1 has lists 10, 11 and 13. */
#define LIST(list, members) {offsetof(xp_trace_t, list), members, false, 0}
#define TIMED(list, members, type) {offsetof(xp_trace_t, list), members, true, offsetof(type, start_us)}
static const struct {
    size_t offset;
    const xp_member_t *members;
    bool has_gaps;
    size_t times; /* the offset of an element's start_us, which its duration_us follows */
} LISTS[] = {
    [1] = TIMED(samples, SAMPLE, xp_trace_sample_t), [2] = LIST(get, PAIR), [3] = LIST(post, PAIR),
    [4] = LIST(cookie, PAIR), [5] = LIST(server, PAIR), [6] = LIST(headers, PAIR),
    [7] = LIST(labels, PAIR), [8] = LIST(annotations, ANNOTATION), [9] = LIST(phases, PHASE),
    [12] = LIST(errors, ERROR), [14] = LIST(cuts, CUT), [16] = TIMED(calls, CALL, xp_trace_call_t),
    [17] = LIST(links, PAIR)};
// clang-format on

#define LIST_COUNT (sizeof LISTS / sizeof *LISTS)
#define SAMPLE_LIST 1
#define TOTAL_LIST 15
#define LINK_LIST 17

static apr_array_header_t *list_of(const xp_trace_t *trace, size_t index)
{
    return *(apr_array_header_t *const *)((const char *)trace + LISTS[index].offset);
}

/*
 * A sample or a call is stored with the gap since the previous one's end in place of its start.
 * That is mostly 0 or small. A gap is negative where calls overlap, so it is zigzag-encoded.
 */
static int64_t *times_of(const apr_array_header_t *list, int i, size_t offset)
{
    return (int64_t *)(list->elts + (size_t)i * (size_t)list->elt_size + offset);
}

static const apr_array_header_t *with_gaps(const apr_array_header_t *list, size_t offset,
                                           apr_pool_t *pool)
{
    apr_array_header_t *copy = apr_array_copy(pool, list);
    uint64_t end_us = 0;

    for (int i = 0; i < copy->nelts; i++) {
        int64_t *times = times_of(copy, i, offset);
        uint64_t start_us = (uint64_t)times[0];

        times[0] = (int64_t)xp_zigzag_encode((int64_t)(start_us - end_us));
        end_us = start_us + (uint64_t)times[1];
    }
    return copy;
}

static void restore_starts(apr_array_header_t *list, int first, size_t offset)
{
    uint64_t end_us = 0;

    for (int i = first; i < list->nelts; i++) {
        int64_t *times = times_of(list, i, offset);

        times[0] = (int64_t)(end_us + (uint64_t)xp_zigzag_decode((uint64_t)times[0]));
        end_us = (uint64_t)times[0] + (uint64_t)times[1];
    }
}

static void put_totals(xp_encoder_t *encoder, const xp_trace_t *trace)
{
    apr_array_header_t *totals = apr_array_make(trace->pool, 2, sizeof(kind_total_t));

    for (uint32_t kind = 0; kind < XP_CALL_KIND_COUNT; kind++) {
        if (trace->totals[kind].count != 0) {
            APR_ARRAY_PUSH(totals, kind_total_t) = (kind_total_t){kind, trace->totals[kind]};
        }
    }
    xp_record_put_list(encoder, TOTAL_LIST, TOTAL, totals);
}

static void get_total(xp_trace_t *trace, xp_decoder_t *decoder)
{
    kind_total_t stored;

    xp_record_get(&stored, decoder, TOTAL);

    xp_call_total_t *total = &trace->totals[xp_call_kind_of(stored.kind)];
    total->count += xp_clamp(stored.total.count, XP_TRACE_MAX - total->count);
    total->time_us += xp_clamp(stored.total.time_us, XP_TRACE_MAX - total->time_us);
}

/* A list that only a later release knows is left for xp_decoder_next_list() to skip. */
static void get_list(xp_trace_t *trace, xp_decoder_t *decoder, size_t count)
{
    uint64_t list = decoder->list;

    if (list < LIST_COUNT && LISTS[list].members != NULL) {
        apr_array_header_t *elements = list_of(trace, list);
        int first = elements->nelts;

        for (; count > 0 && !decoder->wire.damaged; count--) {
            xp_record_get(apr_array_push(elements), decoder, LISTS[list].members);
        }
        if (LISTS[list].has_gaps && decoder->version > 1) {
            restore_starts(elements, first, LISTS[list].times);
        }
    } else if (decoder->version == 1) {
        xp_trace_v1_get_calls(trace, decoder, count);
    } else if (list == TOTAL_LIST) {
        for (; count > 0 && !decoder->wire.damaged; count--) {
            get_total(trace, decoder);
        }
    }
}

void xp_trace_encode(xp_buffer_t *out, const xp_trace_t *trace, xp_names_t *names)
{
    xp_encoder_t encoder = xp_encoder_open(out, names);

    xp_record_put(&encoder, TRACE, trace);
    xp_stacks_put(&encoder, trace);
    for (unsigned list = 0; list < LIST_COUNT; list++) {
        if (LISTS[list].members != NULL) {
            const apr_array_header_t *elements = list_of(trace, list);

            if (LISTS[list].has_gaps) {
                elements = with_gaps(elements, LISTS[list].times, trace->pool);
            }
            xp_record_put_list(&encoder, list, LISTS[list].members, elements);
        }
    }
    put_totals(&encoder, trace);
    xp_encoder_close(&encoder);
}

xp_trace_t *xp_trace_decode(xp_wire_t wire, xp_decode_t how_much, xp_names_t *names,
                            apr_pool_t *pool)
{
    xp_decoder_t decoder = xp_decoder_open(wire, names);
    xp_trace_t *trace = xp_trace_create(pool);
    uint64_t list;
    size_t count;

    if (decoder.version == 1) {
        xp_trace_v1_get(trace, &decoder);
        xp_stacks_get(trace, &decoder);
        xp_wire_number(&decoder.wire, LIST_COUNT); /* how many lists follow */
    } else {
        xp_record_get(trace, &decoder, TRACE);
        xp_stacks_get(trace, &decoder);
    }
    while ((list = xp_decoder_next_list(&count, &decoder)) != 0) {
        if (how_much == XP_DECODE_ALL || list == SAMPLE_LIST || list == LINK_LIST) {
            get_list(trace, &decoder, count);
        } else if (decoder.version == 1) {
            break; /* Its lists cannot be skipped, and it has no links. */
        }
    }
    if (!xp_decoder_close(&decoder)) {
        return NULL;
    }
    xp_trace_sanitize(trace);
    return trace;
}
