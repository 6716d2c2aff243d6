/* SPDX-License-Identifier: Apache-2.0 */
/*
 * pprof: a gzipped Profile message of github.com/google/pprof's profile.proto. It takes two wire
 * types, so it is written directly instead of through a generated copy of the whole profile.
 */
#include <string.h>

#include <apr_strings.h>

#include "engine/profile/writers.h"

/* Field numbers. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    MAPPING_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

#define THE_MAPPING 1

/* Messages nest three deep, and each level is built in its own buffer. */
typedef struct {
    const xp_profile_t *profile;
    xp_string_table_t strings;
    xp_buffer_t *top;
    xp_buffer_t *message;
    xp_buffer_t *inner;
    apr_pool_t *pool;
} pprof_t;

static void put_number(xp_buffer_t *out, unsigned field, uint64_t number)
{
    xp_buffer_varint(out, field << 3);
    xp_buffer_varint(out, number);
}

static void put_length(xp_buffer_t *out, unsigned field, size_t length)
{
    xp_buffer_varint(out, field << 3 | 2);
    xp_buffer_varint(out, length);
}

static void put_message(xp_buffer_t *out, unsigned field, xp_buffer_t *message)
{
    put_length(out, field, message->length);
    xp_buffer_move(out, message);
}

static void put_text(pprof_t *pprof, xp_buffer_t *out, unsigned field, const char *text)
{
    put_number(out, field, xp_string_table_add(&pprof->strings, text));
}

static void put_value_type(pprof_t *pprof, unsigned field, const char *name, const char *unit)
{
    put_text(pprof, pprof->message, VALUE_TYPE_NAME, name);
    put_text(pprof, pprof->message, VALUE_TYPE_UNIT, unit);
    put_message(pprof->top, field, pprof->message);
}

static void put_description(pprof_t *pprof)
{
    static const char *const units[XP_UNIT_COUNT] = {"nanoseconds", "bytes", "count"};
    const xp_profile_info_t *info = xp_profile_info(pprof->profile);
    size_t note_count;
    const xp_profile_note_t *notes = xp_profile_notes(&note_count, pprof->profile);

    put_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, info->event, units[info->unit]);
    put_value_type(pprof, PROFILE_PERIOD_TYPE, info->event, units[info->unit]);
    put_number(pprof->top, PROFILE_PERIOD, info->interval);
    put_number(pprof->top, PROFILE_TIME_NANOS, (uint64_t)info->start * 1000);
    put_number(pprof->top, PROFILE_DURATION_NANOS, info->duration_ns);
    if (info->dropped > 0) {
        put_text(pprof, pprof->top, PROFILE_COMMENT,
                 apr_psprintf(pprof->pool, "Dropped samples: %" APR_UINT64_T_FMT, info->dropped));
    }
    for (size_t i = 0; i < note_count; i++) {
        put_text(pprof, pprof->top, PROFILE_COMMENT,
                 notes[i].samples == 0 ? notes[i].text
                                       : apr_psprintf(pprof->pool, "%s: %" APR_UINT64_T_FMT,
                                                      notes[i].text, notes[i].samples));
    }

    /* Without a mapping that says so, pprof looks for a binary to take the names from. */
    put_number(pprof->message, MAPPING_ID, THE_MAPPING);
    put_number(pprof->message, MAPPING_HAS_FUNCTIONS, 1);
    put_message(pprof->top, PROFILE_MAPPING, pprof->message);
}

/* A frame gives a location and a function, both with its id + 1. pprof merges equal functions. */
static void put_frames(pprof_t *pprof)
{
    size_t count;
    const xp_profile_frame_t *frames = xp_profile_frames(&count, pprof->profile);

    for (size_t i = 0; i < count; i++) {
        put_number(pprof->message, FUNCTION_ID, i + 1);
        put_text(pprof, pprof->message, FUNCTION_NAME, frames[i].name);
        put_text(pprof, pprof->message, FUNCTION_FILE, frames[i].file);
        put_message(pprof->top, PROFILE_FUNCTION, pprof->message);

        put_number(pprof->inner, LINE_FUNCTION, i + 1);
        put_number(pprof->inner, LINE_NUMBER, frames[i].line);
        put_number(pprof->message, LOCATION_ID, i + 1);
        put_number(pprof->message, LOCATION_MAPPING, THE_MAPPING);
        put_message(pprof->message, LOCATION_LINE, pprof->inner);
        put_message(pprof->top, PROFILE_LOCATION, pprof->message);
    }
}

static void begin_sample(pprof_t *pprof, const xp_profile_node_t *nodes, xp_node_id_t node,
                         xp_weight_t weight)
{
    for (; node != XP_NODE_ROOT; node = nodes[node].parent) {
        xp_buffer_varint(pprof->inner, (uint64_t)nodes[node].frame + 1);
    }
    put_message(pprof->message, SAMPLE_LOCATIONS, pprof->inner);
    xp_buffer_varint(pprof->inner, weight.samples);
    xp_buffer_varint(pprof->inner, weight.value);
    put_message(pprof->message, SAMPLE_VALUES, pprof->inner);
}

static uint64_t scaled_and_negated(uint64_t number, double scale)
{
    double scaled = (double)number * scale + 0.5;

    return 0 - (scaled < (double)INT64_MAX ? (uint64_t)scaled : INT64_MAX);
}

/* A baseline is written as `pprof -diff_base` saves one: negative, and labelled. */
static void put_samples(pprof_t *pprof)
{
    size_t count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, pprof->profile);
    double scale = xp_profile_base_scale(pprof->profile);

    for (xp_node_id_t id = 1; id < count && !pprof->top->failed; id++) {
        xp_weight_t base = nodes[id].base;

        if (!xp_weight_is_zero(nodes[id].self)) {
            begin_sample(pprof, nodes, id, nodes[id].self);
            put_message(pprof->top, PROFILE_SAMPLE, pprof->message);
        }
        if (!xp_weight_is_zero(base)) {
            begin_sample(pprof, nodes, id,
                         (xp_weight_t){scaled_and_negated(base.samples, scale),
                                       scaled_and_negated(base.value, scale)});
            put_text(pprof, pprof->inner, LABEL_KEY, "pprof::base");
            put_text(pprof, pprof->inner, LABEL_TEXT, "true");
            put_message(pprof->message, SAMPLE_LABEL, pprof->inner);
            put_message(pprof->top, PROFILE_SAMPLE, pprof->message);
        }
    }
}

static void put_strings(pprof_t *pprof)
{
    for (int i = 0; i < pprof->strings.strings->nelts; i++) {
        const char *text = APR_ARRAY_IDX(pprof->strings.strings, i, const char *);

        put_length(pprof->top, PROFILE_STRING, strlen(text));
        xp_buffer_text(pprof->top, text);
    }
}

void xp_write_pprof(const xp_writer_t *writer)
{
    pprof_t pprof = {
        .profile = writer->profile,
        .strings = xp_string_table_make(writer->pool),
        .top = xp_buffer_create(writer->pool),
        .message = xp_buffer_create(writer->pool),
        .inner = xp_buffer_create(writer->pool),
        .pool = writer->pool,
    };

    xp_string_table_add(&pprof.strings, ""); /* The format requires it first. */
    put_description(&pprof);
    put_frames(&pprof);
    put_samples(&pprof);
    put_strings(&pprof);
    xp_buffer_gzip(writer->out, pprof.top);
}
