/* SPDX-License-Identifier: Apache-2.0 */
/* The flame graph's input; flamegraph/types.ts describes it. An HTML page may embed it. */
#include <inttypes.h>
#include <stdio.h>

#include "engine/encoding/json_writer.h"
#include "engine/profile/writers.h"

/* One unsigned field of each element of an array. */
typedef struct {
    const char *first;
    size_t stride;
    size_t size;
} column_t;

#define COLUMN(array, field)                                                                       \
    ((column_t){(const char *)&(array)->field, sizeof *(array), sizeof((array)->field)})

static void write_column(xp_json_writer_t *json, const char *key, column_t column, size_t count)
{
    xp_json_begin_array(json, key);
    for (size_t i = 0; i < count; i++) {
        const void *cell = column.first + i * column.stride;

        xp_json_write_unsigned(json, NULL,
                               column.size == sizeof(uint32_t) ? *(const uint32_t *)cell
                                                               : *(const uint64_t *)cell);
    }
    xp_json_end_array(json);
}

static void write_info(xp_json_writer_t *json, const xp_profile_t *profile)
{
    const xp_profile_info_t *info = xp_profile_info(profile);
    xp_weight_t total = xp_profile_total(profile);
    char seconds[32];

    (void)snprintf(seconds, sizeof seconds, "%" PRIu64 ".%06" PRIu64,
                   (uint64_t)info->start / APR_USEC_PER_SEC,
                   (uint64_t)info->start % APR_USEC_PER_SEC);
    xp_json_write_unsigned(json, "version", 1);
    xp_json_write_string(json, "title", info->title);
    xp_json_write_string(json, "event", info->event);
    xp_json_write_string(json, "unit", xp_unit_name(info->unit));
    xp_json_write_unsigned(json, "interval", info->interval);
    xp_json_write_literal(json, "start", seconds);
    xp_json_write_unsigned(json, "duration_ns", info->duration_ns);
    xp_json_write_unsigned(json, "samples", total.samples);
    xp_json_write_unsigned(json, "value", total.value);
    xp_json_write_unsigned(json, "dropped", info->dropped);
    xp_json_write_unsigned(json, "requests", info->requests);
}

static void write_notes(xp_json_writer_t *json, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_note_t *notes = xp_profile_notes(&count, profile);

    xp_json_begin_array(json, "notes");
    for (size_t i = 0; i < count; i++) {
        xp_json_begin_object(json, NULL);
        xp_json_write_string(json, "text", notes[i].text);
        xp_json_write_unsigned(json, "samples", notes[i].samples);
        xp_json_end_object(json);
    }
    xp_json_end_array(json);
}

static void write_frames(xp_json_writer_t *json, const xp_profile_t *profile)
{
    static const char *const kinds[XP_FRAME_KIND_COUNT] = {"php",    "builtin", "native",
                                                           "kernel", "thread",  "marker"};
    size_t count;
    const xp_profile_frame_t *frames = xp_profile_frames(&count, profile);

    xp_json_begin_array(json, "frames");
    for (size_t i = 0; i < count && !json->out->failed; i++) {
        xp_json_begin_object(json, NULL);
        xp_json_write_string(json, "name", frames[i].name);
        xp_json_write_string(json, "file", frames[i].file);
        xp_json_write_unsigned(json, "line", frames[i].line);
        xp_json_write_string(json, "kind", kinds[frames[i].kind]);
        xp_json_end_object(json);
    }
    xp_json_end_array(json);
}

static void write_nodes(xp_json_writer_t *json, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, profile);

    xp_json_begin_object(json, "nodes");
    write_column(json, "parent", COLUMN(nodes, parent), count);
    write_column(json, "frame", COLUMN(nodes, frame), count);
    write_column(json, "samples", COLUMN(nodes, self.samples), count);
    write_column(json, "value", COLUMN(nodes, self.value), count);
    xp_json_end_object(json);
}

static void write_base(xp_json_writer_t *json, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, profile);
    xp_weight_t base = xp_profile_base_total(profile);

    if (!xp_profile_info(profile)->compared) {
        xp_json_write_literal(json, "base", "null");
        return;
    }
    xp_json_begin_object(json, "base");
    xp_json_write_unsigned(json, "requests", xp_profile_info(profile)->base_requests);
    xp_json_write_unsigned(json, "samples", base.samples);
    xp_json_write_unsigned(json, "value", base.value);
    write_column(json, "node_value", COLUMN(nodes, base.value), count);
    xp_json_end_object(json);
}

/* Samples of several threads overlap in time, and cannot be drawn along one axis. */
static bool is_one_timeline(const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_moment_t *moments = xp_profile_moments(&count, profile);

    if (count == 0 || xp_profile_info(profile)->unit != XP_UNIT_NANOSECONDS) {
        return false;
    }
    const xp_profile_moment_t *last = &moments[count - 1];
    double span = (double)last->offset_ns + (double)last->weight.value;
    return (double)xp_profile_total(profile).value <= 1.25 * span;
}

static void write_timeline(xp_json_writer_t *json, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_moment_t *moments = xp_profile_moments(&count, profile);

    if (!is_one_timeline(profile)) {
        xp_json_write_literal(json, "timeline", "null");
        return;
    }
    xp_json_begin_object(json, "timeline");
    write_column(json, "offset_ns", COLUMN(moments, offset_ns), count);
    write_column(json, "node", COLUMN(moments, node), count);
    write_column(json, "samples", COLUMN(moments, weight.samples), count);
    write_column(json, "value", COLUMN(moments, weight.value), count);
    xp_json_end_object(json);
}

void xp_write_json(const xp_writer_t *writer)
{
    xp_json_writer_t json = {.out = writer->out, .is_for_html = true};

    xp_json_begin_object(&json, NULL);
    write_info(&json, writer->profile);
    write_notes(&json, writer->profile);
    write_frames(&json, writer->profile);
    write_nodes(&json, writer->profile);
    write_base(&json, writer->profile);
    write_timeline(&json, writer->profile);
    xp_json_end_object(&json);
    xp_buffer_char(writer->out, '\n');
}
