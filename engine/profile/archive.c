/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An archive is one zstd frame. It holds LEB128 numbers and NUL-terminated strings: the version,
 * the description, then notes, frames, nodes and moments, each list after its length.
 */
#include "engine/profile/archive.h"

#include <stdlib.h>
#include <string.h>

#include <zstd.h>

#include "engine/base/text.h"

#define ARCHIVE_VERSION 1

static void put_string(xp_buffer_t *out, const char *text)
{
    xp_buffer_append(out, text, strlen(text) + 1);
}

static void put_weight(xp_buffer_t *out, xp_weight_t weight)
{
    xp_buffer_varint(out, weight.samples);
    xp_buffer_varint(out, weight.value);
}

static void put_info(xp_buffer_t *out, const xp_profile_info_t *info)
{
    put_string(out, info->event);
    xp_buffer_varint(out, info->unit);
    put_string(out, info->title);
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
        put_string(out, notes[i].text);
        xp_buffer_varint(out, notes[i].samples);
    }

    const xp_profile_frame_t *frames = xp_profile_frames(&count, profile);
    xp_buffer_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        put_string(out, frames[i].name);
        put_string(out, frames[i].file);
        xp_buffer_varint(out, frames[i].line);
        xp_buffer_varint(out, frames[i].kind);
    }
}

/* Where there are moments, they hold the weight and the nodes do not. */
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

static void compress(xp_buffer_t *out, const xp_buffer_t *plain)
{
    size_t room = ZSTD_compressBound(plain->length);
    char *packed = xp_buffer_extend(out, room);
    ZSTD_CCtx *context = ZSTD_createCCtx();

    if (plain->failed || packed == NULL || context == NULL) {
        out->failed = true;
    } else {
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        size_t used = ZSTD_compress2(context, packed, room, plain->data, plain->length);
        out->failed = ZSTD_isError(used);
        out->length -= out->failed ? room : room - used;
    }
    ZSTD_freeCCtx(context);
}

void xp_profile_pack(xp_buffer_t *out, const xp_profile_t *profile, apr_pool_t *scratch)
{
    xp_buffer_t *plain = xp_buffer_create(scratch);

    xp_buffer_varint(plain, ARCHIVE_VERSION);
    put_info(plain, xp_profile_info(profile));
    put_notes_and_frames(plain, profile);
    put_stacks(plain, profile);
    compress(out, plain);
}

/* Once `damaged` is set, reads give 0 and "". */
typedef struct {
    const unsigned char *at;
    const unsigned char *end;
    bool damaged;
    apr_pool_t *pool;
} reader_t;

static uint64_t get_number(reader_t *reader, uint64_t most)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && !reader->damaged && reader->at < reader->end;
         shift += 7) {
        unsigned char byte = *reader->at++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            reader->damaged = number > most;
            return reader->damaged ? 0 : number;
        }
    }
    reader->damaged = true;
    return 0;
}

static const char *get_string(reader_t *reader)
{
    const char *text = (const char *)reader->at;
    const unsigned char *nul = memchr(reader->at, '\0', (size_t)(reader->end - reader->at));

    if (reader->damaged || nul == NULL) {
        reader->damaged = true;
        return "";
    }
    reader->at = nul + 1;
    return text;
}

static xp_weight_t get_weight(reader_t *reader)
{
    uint64_t samples = get_number(reader, INT64_MAX);

    return (xp_weight_t){samples, get_number(reader, INT64_MAX)};
}

static xp_profile_t *get_info(reader_t *reader)
{
    const char *event = get_string(reader);
    xp_unit_t unit = (xp_unit_t)get_number(reader, XP_UNIT_COUNT - 1);
    xp_profile_t *profile = xp_profile_create(event, unit, reader->pool);
    xp_profile_info_t *info = xp_profile_describe(profile);
    const char *title = get_string(reader);

    info->title = xp_text_clean(title, strnlen(title, XP_PROFILE_MAX_NAME), reader->pool);
    info->interval = get_number(reader, UINT64_MAX);
    info->start = (apr_time_t)get_number(reader, UINT64_MAX);
    info->duration_ns = get_number(reader, UINT64_MAX);
    info->dropped = get_number(reader, UINT64_MAX);
    info->requests = get_number(reader, UINT64_MAX);
    info->compared = get_number(reader, 1);
    info->base_requests = get_number(reader, UINT64_MAX);
    return profile;
}

static void get_notes(reader_t *reader, xp_profile_t *profile)
{
    for (uint64_t left = get_number(reader, XP_PROFILE_MAX_NOTES); left > 0; left--) {
        const char *text = get_string(reader);

        xp_profile_note(profile, text, get_number(reader, UINT64_MAX));
    }
}

/* The builder numbers things as it did before, unless the bytes are not what it wrote. */
static size_t get_frames(reader_t *reader, xp_profile_t *profile)
{
    size_t count = get_number(reader, XP_PROFILE_MAX_FRAMES);

    for (size_t i = 0; i < count && !reader->damaged; i++) {
        xp_profile_frame_t frame;

        frame.name = get_string(reader);
        frame.file = get_string(reader);
        frame.line = (uint32_t)get_number(reader, UINT32_MAX);
        frame.kind = (xp_frame_kind_t)get_number(reader, XP_FRAME_KIND_COUNT - 1);
        reader->damaged |= xp_profile_intern(profile, &frame) != i;
    }
    reader->damaged |= count == 0;
    return count;
}

static size_t get_nodes(reader_t *reader, xp_profile_t *profile, size_t frame_count)
{
    size_t count = 1 + get_number(reader, 2 * (uint64_t)XP_PROFILE_MAX_NODES);

    for (xp_node_id_t id = 1; id < count && !reader->damaged; id++) {
        xp_node_id_t parent = id - (xp_node_id_t)get_number(reader, id);
        xp_frame_id_t frame = (xp_frame_id_t)get_number(reader, frame_count - 1);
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

static void get_moments(reader_t *reader, xp_profile_t *profile, size_t node_count)
{
    size_t count = get_number(reader, XP_PROFILE_MAX_MOMENTS);

    for (size_t i = 0; i < count && !reader->damaged; i++) {
        uint64_t offset_ns = get_number(reader, UINT64_MAX);
        xp_node_id_t node = (xp_node_id_t)get_number(reader, node_count - 1);
        xp_weight_t weight = get_weight(reader);

        xp_profile_add_at(profile, node, weight.samples, weight.value, offset_ns);
    }
}

apr_status_t xp_profile_decode(xp_profile_t **profile, const void *bytes, size_t length,
                               apr_pool_t *pool)
{
    reader_t reader = {bytes, (const unsigned char *)bytes + length, false, pool};
    uint64_t version = get_number(&reader, UINT64_MAX);

    if (version != ARCHIVE_VERSION) {
        return version > ARCHIVE_VERSION ? APR_ENOTIMPL : APR_EINVAL;
    }
    *profile = get_info(&reader);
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

    void *plain = malloc(size);
    if (plain == NULL) {
        return APR_ENOMEM;
    }
    apr_status_t rv = ZSTD_decompress(plain, size, bytes, length) == size
                          ? xp_profile_decode(profile, plain, size, pool)
                          : APR_EINVAL;
    free(plain);
    return rv;
}
