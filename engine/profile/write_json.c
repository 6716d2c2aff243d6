/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The flame graph's input; flamegraph/types.ts describes it. It is written by hand because a
 * jansson value for each of some million numbers would take ten times the memory.
 */
#include <inttypes.h>

#include "engine/profile/writers.h"

static void write_string(xp_buffer_t *out, const char *text)
{
    xp_buffer_char(out, '"');
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\') {
            xp_buffer_char(out, '\\');
            xp_buffer_char(out, *text);
        } else if ((unsigned char)*text < 0x20 || *text == '<' || *text == '>' || *text == '&') {
            xp_buffer_printf(out, "\\u%04x", (unsigned char)*text);
        } else {
            xp_buffer_char(out, *text);
        }
    }
    xp_buffer_char(out, '"');
}

/* One unsigned field of each element of an array. */
typedef struct {
    const char *first;
    size_t stride;
    size_t size;
} column_t;

#define COLUMN(array, field)                                                                       \
    ((column_t){(const char *)&(array)->field, sizeof *(array), sizeof((array)->field)})

static void write_column(xp_buffer_t *out, const char *before, column_t column, size_t count)
{
    xp_buffer_text(out, before);
    xp_buffer_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        const void *cell = column.first + i * column.stride;

        if (i > 0) {
            xp_buffer_char(out, ',');
        }
        xp_buffer_decimal(out, column.size == sizeof(uint32_t) ? *(const uint32_t *)cell
                                                               : *(const uint64_t *)cell);
    }
    xp_buffer_char(out, ']');
}

static void write_info(xp_buffer_t *out, const xp_profile_t *profile)
{
    const xp_profile_info_t *info = xp_profile_info(profile);
    xp_weight_t total = xp_profile_total(profile);

    xp_buffer_text(out, "\"version\":1,\"title\":");
    write_string(out, info->title);
    xp_buffer_text(out, ",\"event\":");
    write_string(out, info->event);
    xp_buffer_printf(out,
                     ",\"unit\":\"%s\",\"interval\":%" PRIu64 ",\"start\":%" PRIu64 ".%06" PRIu64
                     ",\"duration_ns\":%" PRIu64 ",\"samples\":%" PRIu64 ",\"value\":%" PRIu64
                     ",\"dropped\":%" PRIu64 ",\"requests\":%" PRIu64,
                     xp_unit_name(info->unit), info->interval,
                     (uint64_t)info->start / APR_USEC_PER_SEC,
                     (uint64_t)info->start % APR_USEC_PER_SEC, info->duration_ns, total.samples,
                     total.value, info->dropped, info->requests);
}

static void write_notes(xp_buffer_t *out, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_note_t *notes = xp_profile_notes(&count, profile);

    xp_buffer_text(out, ",\"notes\":[");
    for (size_t i = 0; i < count; i++) {
        xp_buffer_text(out, i > 0 ? ",{\"text\":" : "{\"text\":");
        write_string(out, notes[i].text);
        xp_buffer_printf(out, ",\"samples\":%" PRIu64 "}", notes[i].samples);
    }
    xp_buffer_char(out, ']');
}

static void write_frames(xp_buffer_t *out, const xp_profile_t *profile)
{
    static const char *const kinds[XP_FRAME_KIND_COUNT] = {"php",    "builtin", "native",
                                                           "kernel", "thread",  "marker"};
    size_t count;
    const xp_profile_frame_t *frames = xp_profile_frames(&count, profile);

    xp_buffer_text(out, ",\"frames\":[");
    for (size_t i = 0; i < count && !out->failed; i++) {
        xp_buffer_text(out, i > 0 ? ",{\"name\":" : "{\"name\":");
        write_string(out, frames[i].name);
        xp_buffer_text(out, ",\"file\":");
        write_string(out, frames[i].file);
        xp_buffer_printf(out, ",\"line\":%" PRIu32 ",\"kind\":\"%s\"}", frames[i].line,
                         kinds[frames[i].kind]);
    }
    xp_buffer_char(out, ']');
}

static void write_nodes(xp_buffer_t *out, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, profile);
    xp_weight_t base = xp_profile_base_total(profile);

    write_column(out, ",\"nodes\":{\"parent\":", COLUMN(nodes, parent), count);
    write_column(out, ",\"frame\":", COLUMN(nodes, frame), count);
    write_column(out, ",\"samples\":", COLUMN(nodes, self.samples), count);
    write_column(out, ",\"value\":", COLUMN(nodes, self.value), count);
    if (!xp_profile_info(profile)->compared) {
        xp_buffer_text(out, "},\"base\":null");
        return;
    }
    xp_buffer_printf(
        out, "},\"base\":{\"requests\":%" PRIu64 ",\"samples\":%" PRIu64 ",\"value\":%" PRIu64,
        xp_profile_info(profile)->base_requests, base.samples, base.value);
    write_column(out, ",\"node_value\":", COLUMN(nodes, base.value), count);
    xp_buffer_char(out, '}');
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

static void write_timeline(xp_buffer_t *out, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_moment_t *moments = xp_profile_moments(&count, profile);

    if (!is_one_timeline(profile)) {
        xp_buffer_text(out, ",\"timeline\":null");
        return;
    }
    write_column(out, ",\"timeline\":{\"offset_ns\":", COLUMN(moments, offset_ns), count);
    write_column(out, ",\"node\":", COLUMN(moments, node), count);
    write_column(out, ",\"samples\":", COLUMN(moments, weight.samples), count);
    write_column(out, ",\"value\":", COLUMN(moments, weight.value), count);
    xp_buffer_char(out, '}');
}

void xp_write_json(const xp_writer_t *writer)
{
    xp_buffer_char(writer->out, '{');
    write_info(writer->out, writer->profile);
    write_notes(writer->out, writer->profile);
    write_frames(writer->out, writer->profile);
    write_nodes(writer->out, writer->profile);
    write_timeline(writer->out, writer->profile);
    xp_buffer_text(writer->out, "}\n");
}
