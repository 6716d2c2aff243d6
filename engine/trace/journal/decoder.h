/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_DECODER_H
#define XP_TRACE_JOURNAL_DECODER_H

/* What decode.c, which joins journals, shares with decode_php.c, which reads one run of PHP. */

#include "engine/trace/journal/decode.h"

/* No time is believed beyond this, so that sums of times cannot overflow. */
#define XP_MAX_RECORDED_US (INT64_C(7) * 24 * 3600 * 1000000)

typedef struct {
    xp_trace_t *trace;
    uint64_t start_us;
    int64_t now_us; /* from the start, like every time below */
    bool responded;
    uint64_t handler;        /* xp_handler_t */
    bool wants_request_data; /* no earlier run has given it */
    const char *origin;
    const char *target;
    apr_array_header_t *withheld; /* xp_trace_pair_t: PHP's version of some response headers */
    xp_decoded_t result;
} xp_journal_decoder_t;

/** Steps through the events of one run. */
typedef struct {
    const xp_chunk_t *chunk;
    size_t offset;
    uint32_t run;
    uint32_t next_sequence;
} xp_run_reader_t;

bool xp_run_read(xp_record_event_t *event, xp_run_reader_t *reader, xp_journal_decoder_t *decoder);

static inline int64_t xp_decode_duration(uint64_t duration_us)
{
    return duration_us < (uint64_t)XP_MAX_RECORDED_US ? (int64_t)duration_us : XP_MAX_RECORDED_US;
}

static inline int64_t xp_decode_time(const xp_journal_decoder_t *decoder, uint64_t time_us)
{
    return time_us > decoder->start_us ? xp_decode_duration(time_us - decoder->start_us) : 0;
}

/** A count or size, small enough to be added up and stored as a signed number. */
static inline uint64_t xp_decode_amount(uint64_t amount)
{
    return amount < UINT64_C(1) << 44 ? amount : UINT64_C(1) << 44;
}

static inline uint32_t xp_decode_status(uint64_t status)
{
    return status < 1000 ? (uint32_t)status : 0;
}

/** How many requests or jobs a trace stands for, if this share of them is kept. */
int64_t xp_decode_weight(const xp_trace_id_t *id, uint64_t share);

/** The list of XP_PAIRS_GET to XP_PAIRS_HEADERS, or NULL. */
apr_array_header_t *xp_decode_pair_list(const xp_trace_t *trace, uint64_t list);

/** Read the run of PHP that starts with this chunk. */
void xp_decode_php_run(xp_journal_decoder_t *decoder, const xp_chunk_t *first);

#endif
