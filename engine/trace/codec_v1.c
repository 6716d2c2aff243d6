/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/codec_v1.h"

/* These tables describe what release 0.1.0 wrote, so they never change. */

enum {
    QUERY_LIST = 10,
    REMOTE_LIST = 11,
    SPAN_LIST = 13,
};

// clang-format off
#define END {XP_MEMBER_END, 0}

#define M(type, member) XP_MEMBER(type, xp_trace_t, member)
static const xp_member_t TRACE[] = {
    M(ID, id), M(U64, start_us), M(U64, response_us), M(U64, duration_us), M(TEXT, method),
    M(TEXT, url), M(TEXT, protocol), M(TEXT, client_ip), M(TEXT, user_agent), M(TEXT, user),
    M(NAME, host), M(TEXT, vhost), M(TEXT, endpoint), M(U32, status), M(U32, pid),
    M(U64, bytes_in), M(U64, bytes_out), M(BOOL, partial), M(NAME, sapi), M(NAME, php_version),
    M(NAME, script), M(NAME, sampling_problem), M(U64, sample_interval_us), M(U64, cpu_user_us),
    M(U64, cpu_system_us), M(U64, memory_peak), M(U64, memory_limit), M(U32, opcache),
    M(U32, memory_stack), M(U64, memory_step),
    M(U64, totals[XP_CALL_SQL].count), M(U64, totals[XP_CALL_SQL].time_us),
    M(U64, totals[XP_CALL_HTTP].count), M(U64, totals[XP_CALL_HTTP].time_us),
    M(U64, retired), END};
#undef M

#define M(type, member) XP_MEMBER(type, xp_trace_call_t, member)
static const xp_member_t QUERY[] = {
    M(TEXT, subject), M(NAME, system), M(U64, start_us), M(U64, duration_us), M(U32, stack),
    M(BOOL, prepared), M(TEXT, error), M(BOOL, unfinished), END};

static const xp_member_t REMOTE[] = {
    M(TEXT, operation), M(TEXT, subject), M(U64, start_us), M(U64, duration_us), M(U32, status),
    M(U32, stack), M(TEXT, error), M(TEXT, system), M(TEXT, detail), M(BOOL, unfinished), END};

/* The four kinds of span have kept their numbers as kinds of call. */
static const xp_member_t SPAN[] = {
    M(TEXT, subject), M(U64, start_us), M(U64, duration_us), M(U32, kind), M(U32, stack),
    M(BOOL, unfinished), END};
// clang-format on

void xp_trace_v1_get(xp_trace_t *trace, xp_decoder_t *decoder)
{
    xp_record_get(trace, decoder, TRACE);
}

void xp_trace_v1_get_calls(xp_trace_t *trace, xp_decoder_t *decoder, size_t count)
{
    for (; count > 0 && !decoder->wire.damaged; count--) {
        if (decoder->list == QUERY_LIST) {
            xp_record_get(xp_trace_add_call(trace, XP_CALL_SQL), decoder, QUERY);
        } else if (decoder->list == REMOTE_LIST) {
            xp_record_get(xp_trace_add_call(trace, XP_CALL_HTTP), decoder, REMOTE);
        } else if (decoder->list == SPAN_LIST) {
            xp_record_get(xp_trace_add_call(trace, XP_CALL_CUSTOM), decoder, SPAN);
        } else {
            decoder->wire.damaged = true;
        }
    }
}
