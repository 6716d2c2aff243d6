/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/gaps.h"

#include <string.h>

#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/encoding/record.h"
#include "engine/trace/trace.h"

#define FILE_NAME "/trace-gaps"
#define GAP_LIST 1

/* Losses that are nearer in time than this make one gap. */
#define JOIN_US apr_time_from_sec(60)

enum {
    MAX_GAPS = 500,
    MAX_FILE_BYTES = 64 << 10,
};

static const xp_member_t GAP[] = {XP_MEMBER(U64, xp_gap_t, start_us),
                                  XP_MEMBER(U64, xp_gap_t, end_us),
                                  XP_MEMBER(U64, xp_gap_t, dropped),
                                  XP_MEMBER(U64, xp_gap_t, unstored),
                                  {XP_MEMBER_END, 0}};

typedef struct {
    uint64_t dropped;
    uint64_t unstored;
} counts_t;

static counts_t read_counters(const xp_segment_t *segment)
{
    return (counts_t){segment->counters[XP_COUNTER_TRACES] +
                          segment->counters[XP_COUNTER_TRACE_BACKLOG],
                      segment->counters[XP_COUNTER_UNSTORED_TRACES]};
}

/* A counter that fell, or rose by billions, was overwritten. */
static int64_t rise(uint64_t before, uint64_t after)
{
    return after - before <= INT32_MAX ? (int64_t)(after - before) : 0;
}

static xp_gap_t unnoted_gap(const xp_segment_t *segment, counts_t counts)
{
    int64_t now_us = xp_clock_wall_us();
    int64_t noted_us = xp_clamp(segment->store.noted_us, now_us);

    return (xp_gap_t){noted_us > 0 ? noted_us : now_us, now_us,
                      rise(segment->store.noted_dropped, counts.dropped),
                      rise(segment->store.noted_unstored, counts.unstored)};
}

static void join(xp_gap_t *gap, const xp_gap_t *later)
{
    gap->end_us = later->end_us;
    gap->dropped = xp_clamp(gap->dropped, XP_TRACE_MAX) + xp_clamp(later->dropped, XP_TRACE_MAX);
    gap->unstored = xp_clamp(gap->unstored, XP_TRACE_MAX) + xp_clamp(later->unstored, XP_TRACE_MAX);
}

static void append(apr_array_header_t *gaps, const xp_gap_t *gap)
{
    xp_gap_t *all = (xp_gap_t *)gaps->elts;
    int last = gaps->nelts - 1;

    if (gap->dropped == 0 && gap->unstored == 0) {
        return;
    }
    if (last >= 0 && gap->start_us >= all[last].start_us &&
        gap->start_us - JOIN_US < all[last].end_us) {
        join(&all[last], gap);
        return;
    }
    /* Joining the two oldest marks too much time as incomplete, but hides no loss. */
    if (gaps->nelts >= MAX_GAPS) {
        join(&all[0], &all[1]);
        memmove(&all[1], &all[2], (size_t)(--gaps->nelts - 1) * sizeof *all);
    }
    APR_ARRAY_PUSH(gaps, xp_gap_t) = *gap;
}

static apr_array_header_t *load(const char *state_dir, apr_pool_t *pool)
{
    apr_array_header_t *gaps = apr_array_make(pool, 8, sizeof(xp_gap_t));
    xp_file_content_t content;
    size_t count;

    if (xp_file_read(&content, apr_pstrcat(pool, state_dir, FILE_NAME, NULL), MAX_FILE_BYTES,
                     pool) != APR_SUCCESS) {
        return gaps;
    }
    xp_decoder_t decoder = xp_decoder_open(xp_wire_open(content.data, content.length), NULL);
    bool has_list = xp_decoder_next_list(&count, &decoder) == GAP_LIST;

    for (size_t i = 0; has_list && i < count && i < MAX_GAPS; i++) {
        xp_gap_t gap;

        xp_record_get(&gap, &decoder, GAP);
        if (!decoder.wire.damaged) {
            APR_ARRAY_PUSH(gaps, xp_gap_t) = gap;
        }
    }
    return gaps;
}

static bool save(const apr_array_header_t *gaps, const char *state_dir, apr_pool_t *scratch)
{
    const char *path = apr_pstrcat(scratch, state_dir, FILE_NAME, NULL);
    xp_buffer_t *out = xp_buffer_create(scratch);
    xp_encoder_t encoder = xp_encoder_open(out, NULL);

    xp_record_put_list(&encoder, GAP_LIST, GAP, gaps);
    xp_encoder_close(&encoder);
    return !out->failed && xp_file_replace(path, apr_pstrcat(scratch, path, ".new", NULL),
                                           out->data, out->length, scratch) == APR_SUCCESS;
}

void xp_gaps_update(xp_segment_t *segment, const char *state_dir, apr_pool_t *scratch)
{
    counts_t counts = read_counters(segment);
    xp_gap_t gap = unnoted_gap(segment, counts);

    if (gap.dropped > 0 || gap.unstored > 0) {
        apr_array_header_t *gaps = load(state_dir, scratch);

        append(gaps, &gap);
        if (!save(gaps, state_dir, scratch)) {
            return;
        }
    }
    segment->store.noted_dropped = counts.dropped;
    segment->store.noted_unstored = counts.unstored;
    segment->store.noted_us = gap.end_us;
}

apr_array_header_t *xp_gaps_read(const xp_segment_t *segment, const char *state_dir,
                                 apr_pool_t *pool)
{
    xp_gap_t gap = unnoted_gap(segment, read_counters(segment));
    apr_array_header_t *gaps = load(state_dir, pool);

    append(gaps, &gap);
    return gaps;
}
