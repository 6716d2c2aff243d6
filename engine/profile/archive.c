/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An archive is one zstd frame. It holds LEB128 numbers and NUL-terminated strings: the version,
 * the description, then notes, frames, nodes and moments, each list after its length.
 */
#include "engine/profile/archive.h"

#include <stdlib.h>
#include <string.h>

#include <zstd.h>

#include "engine/base/allowance.h"
#include "engine/base/text.h"
#include "engine/encoding/zstd.h"

#define ARCHIVE_VERSION 1

static void put_weight(xp_buffer_t *out, xp_weight_t weight)
{
    xp_buffer_varint(out, weight.samples);
    xp_buffer_varint(out, weight.value);
}

static void put_info(xp_buffer_t *out, const xp_profile_info_t *info)
{
    xp_wire_put_text(out, info->event);
    xp_buffer_varint(out, info->unit);
    xp_wire_put_text(out, info->title);
    xp_buffer_varint(out, info->interval);
    xp_buffer_varint(out, (uint64_t)info->start);
    xp_buffer_varint(out, info->duration_ns);
    xp_buffer_varint(out, info->dropped);
    xp_buffer_varint(out, info->requests);
    xp_buffer_varint(out, info->compared);
    xp_buffer_varint(out, info->base_requests);
}

static void put_notes_and_frames(xp_buffer_t *out, const xp_profile_t *profile)
{
    size_t count;
    const xp_profile_note_t *notes = xp_profile_notes(&count, profile);

    xp_buffer_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        xp_wire_put_text(out, notes[i].text);
        xp_buffer_varint(out, notes[i].samples);
    }

    const xp_profile_frame_t *frames = xp_profile_frames(&count, profile);
    xp_buffer_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        xp_wire_put_text(out, frames[i].name);
        xp_wire_put_text(out, frames[i].file);
        xp_buffer_varint(out, frames[i].line);
        xp_buffer_varint(out, frames[i].kind);
    }
}

/* In a profile with a timeline, the weights are stored with its moments and not with its nodes. */
static void put_stacks(xp_buffer_t *out, const xp_profile_t *profile)
{
    size_t count;
    size_t moment_count;
    const xp_profile_node_t *nodes = xp_profile_nodes(&count, profile);
    const xp_profile_moment_t *moments = xp_profile_moments(&moment_count, profile);

    xp_buffer_varint(out, count - 1);
    for (size_t i = 1; i < count; i++) {
        xp_buffer_varint(out, i - nodes[i].parent);
        xp_buffer_varint(out, nodes[i].frame);
        put_weight(out, moment_count == 0 ? nodes[i].self : (xp_weight_t){0, 0});
        put_weight(out, nodes[i].base);
    }
    xp_buffer_varint(out, moment_count);
    for (size_t i = 0; i < moment_count; i++) {
        xp_buffer_varint(out, moments[i].offset_ns);
        xp_buffer_varint(out, moments[i].node);
        put_weight(out, moments[i].weight);
    }
}

void xp_profile_pack(xp_buffer_t *out, const xp_profile_t *profile, apr_pool_t *scratch)
{
    xp_buffer_t *plain = xp_buffer_create(scratch);

    xp_buffer_varint(plain, ARCHIVE_VERSION);
    put_info(plain, xp_profile_info(profile));
    put_notes_and_frames(plain, profile);
    put_stacks(plain, profile);
    xp_zstd_pack(out, xp_zstd_create(scratch), plain);
}

static xp_weight_t get_weight(xp_wire_t *reader)
{
    uint64_t samples = xp_wire_number(reader, INT64_MAX);

    return (xp_weight_t){samples, xp_wire_number(reader, INT64_MAX)};
}

static xp_profile_t *get_info(xp_wire_t *reader, apr_pool_t *pool)
{
    const char *event = xp_wire_text(reader);
    xp_unit_t unit = (xp_unit_t)xp_wire_number(reader, XP_UNIT_COUNT - 1);
    xp_profile_t *profile = xp_profile_create(event, unit, pool);
    xp_profile_info_t *info = xp_profile_describe(profile);
    const char *title = xp_wire_text(reader);

    info->title = xp_text_clean(title, strnlen(title, XP_PROFILE_MAX_NAME), pool);
    info->interval = xp_wire_number(reader, UINT64_MAX);
    info->start = (apr_time_t)xp_wire_number(reader, UINT64_MAX);
    info->duration_ns = xp_wire_number(reader, UINT64_MAX);
    info->dropped = xp_wire_number(reader, UINT64_MAX);
    info->requests = xp_wire_number(reader, UINT64_MAX);
    info->compared = xp_wire_number(reader, 1);
    info->base_requests = xp_wire_number(reader, UINT64_MAX);
    return profile;
}

static void get_notes(xp_wire_t *reader, xp_profile_t *profile)
{
    for (uint64_t left = xp_wire_number(reader, XP_PROFILE_MAX_NOTES); left > 0; left--) {
        const char *text = xp_wire_text(reader);

        xp_profile_note(profile, text, xp_wire_number(reader, UINT64_MAX));
    }
}

/* Frames must get the ids that they were written with. Any other id means damage. */
static size_t get_frames(xp_wire_t *reader, xp_profile_t *profile)
{
    size_t count = xp_wire_number(reader, XP_PROFILE_MAX_FRAMES);

    for (size_t i = 0; i < count && !reader->damaged; i++) {
        xp_profile_frame_t frame;

        frame.name = xp_wire_text(reader);
        frame.file = xp_wire_text(reader);
        frame.line = (uint32_t)xp_wire_number(reader, UINT32_MAX);
        frame.kind = (xp_frame_kind_t)xp_wire_number(reader, XP_FRAME_KIND_COUNT - 1);
        reader->damaged |= xp_profile_intern(profile, &frame) != i;
    }
    reader->damaged |= count == 0;
    return count;
}

static size_t get_nodes(xp_wire_t *reader, xp_profile_t *profile, size_t frame_count)
{
    size_t count = 1 + xp_wire_number(reader, 2 * (uint64_t)XP_PROFILE_MAX_NODES);

    for (xp_node_id_t id = 1; id < count && !reader->damaged; id++) {
        xp_node_id_t parent = id - (xp_node_id_t)xp_wire_number(reader, id);
        xp_frame_id_t frame = (xp_frame_id_t)xp_wire_number(reader, frame_count - 1);
        xp_weight_t self = get_weight(reader);
        xp_weight_t base = get_weight(reader);

        reader->damaged |= parent == id || xp_profile_child(profile, parent, frame) != id;
        xp_profile_add(profile, id, self.samples, self.value);
        if (!xp_weight_is_zero(base)) {
            xp_profile_add_base(profile, id, base.samples, base.value);
        }
    }
    return count;
}

static void get_moments(xp_wire_t *reader, xp_profile_t *profile, size_t node_count)
{
    size_t count = xp_wire_number(reader, XP_PROFILE_MAX_MOMENTS);

    for (size_t i = 0; i < count && !reader->damaged; i++) {
        uint64_t offset_ns = xp_wire_number(reader, UINT64_MAX);
        xp_node_id_t node = (xp_node_id_t)xp_wire_number(reader, node_count - 1);
        xp_weight_t weight = get_weight(reader);

        xp_profile_add_at(profile, node, weight.samples, weight.value, offset_ns);
    }
}

apr_status_t xp_profile_decode(xp_profile_t **profile, const void *bytes, size_t length,
                               apr_pool_t *pool)
{
    xp_wire_t reader = xp_wire_open(bytes, length);
    uint64_t version = xp_wire_number(&reader, UINT64_MAX);

    if (version != ARCHIVE_VERSION) {
        return version > ARCHIVE_VERSION ? APR_ENOTIMPL : APR_EINVAL;
    }
    *profile = get_info(&reader, pool);
    get_notes(&reader, *profile);
    size_t frame_count = get_frames(&reader, *profile);
    size_t node_count = get_nodes(&reader, *profile, frame_count);
    get_moments(&reader, *profile, node_count);
    return reader.damaged || reader.at != reader.end ? APR_EINVAL : APR_SUCCESS;
}

apr_status_t xp_profile_unpack(xp_profile_t **profile, const void *bytes, size_t length,
                               apr_pool_t *pool)
{
    /* zstd's codes for an unknown size and for an error are also above the limit. */
    unsigned long long size = ZSTD_getFrameContentSize(bytes, length);
    if (size == 0 || size > XP_BUFFER_MAX) {
        return APR_EINVAL;
    }

    void *plain = xp_allowance_realloc(NULL, size);
    if (plain == NULL) {
        return APR_ENOMEM;
    }
    apr_status_t rv = ZSTD_decompress(plain, size, bytes, length) == size
                          ? xp_profile_decode(profile, plain, size, pool)
                          : APR_EINVAL;
    xp_allowance_free(plain);
    return rv;
}
