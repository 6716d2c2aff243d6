/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/record.h"

#include <string.h>

#include <apr_strings.h>

/* Bytes are written as 0 and then the bytes, or as 1 + their id - first_id. */
#define INLINE 0

xp_encoder_t xp_encoder_open(xp_buffer_t *out, unsigned version, xp_names_t *names)
{
    xp_buffer_varint(out, version);
    xp_buffer_varint(out, names != NULL ? names->first_id : 0);
    return (xp_encoder_t){out, names};
}

xp_decoder_t xp_decoder_open(xp_wire_t wire, unsigned version, xp_names_t *names)
{
    xp_decoder_t decoder = {wire, names, 0};
    uint64_t found = xp_wire_number(&decoder.wire, UINT64_MAX);

    decoder.wire.damaged |= found != version;
    decoder.first_id = xp_wire_number(&decoder.wire, INT64_MAX);
    return decoder;
}

static void put_id(xp_encoder_t *encoder, uint64_t id)
{
    xp_buffer_varint(encoder->out, id == 0 ? INLINE : 1 + id - encoder->names->first_id);
}

/* @return 0 if the bytes follow */
static uint64_t get_id(xp_decoder_t *decoder)
{
    uint64_t reference =
        xp_wire_number(&decoder->wire, decoder->names != NULL ? UINT32_MAX : INLINE);

    return reference == INLINE ? 0 : decoder->first_id + reference - 1;
}

static const char *look_up(size_t *length, xp_decoder_t *decoder, uint64_t id)
{
    const char *bytes = decoder->names->look_up(length, decoder->names, id);

    if (bytes == NULL) {
        decoder->wire.damaged = true;
        *length = 0;
    }
    return bytes != NULL ? bytes : "";
}

static void put_text(xp_encoder_t *encoder, const char *text, bool recurs)
{
    xp_names_t *names = encoder->names;
    uint64_t id = names != NULL ? names->intern(names, text, strlen(text), recurs) : 0;

    put_id(encoder, id);
    if (id == 0) {
        xp_wire_put_text(encoder->out, text);
    }
}

static const char *get_text(xp_decoder_t *decoder)
{
    uint64_t id = get_id(decoder);
    size_t length;

    return id != 0 ? look_up(&length, decoder, id) : xp_wire_text(&decoder->wire);
}

static bool is_set(const xp_member_t *member, const void *place)
{
    switch (member->type) {
    case XP_MEMBER_TEXT:
    case XP_MEMBER_NAME:
        return **(const char *const *)place != '\0';
    case XP_MEMBER_U64:
        return *(const uint64_t *)place != 0;
    case XP_MEMBER_U32:
        return *(const uint32_t *)place != 0;
    case XP_MEMBER_BOOL:
        return *(const bool *)place;
    default:
        return true;
    }
}

static void put_member(xp_encoder_t *encoder, const xp_member_t *member, const void *place)
{
    if (member->type == XP_MEMBER_TEXT || member->type == XP_MEMBER_NAME) {
        put_text(encoder, *(const char *const *)place, member->type == XP_MEMBER_NAME);
    } else if (member->type == XP_MEMBER_U64) {
        xp_buffer_varint(encoder->out, *(const uint64_t *)place);
    } else if (member->type == XP_MEMBER_U32) {
        xp_buffer_varint(encoder->out, *(const uint32_t *)place);
    } else if (member->type == XP_MEMBER_ID) {
        xp_buffer_append(encoder->out, place, XP_MEMBER_ID_BYTES);
    }
}

void xp_record_put(xp_encoder_t *encoder, const xp_member_t *members, const void *object)
{
    uint64_t mask = 0;

    for (size_t i = 0; members[i].type != XP_MEMBER_END; i++) {
        mask |= (uint64_t)is_set(&members[i], (const char *)object + members[i].offset) << i;
    }
    xp_buffer_varint(encoder->out, mask);
    for (; mask != 0; mask >>= 1, members++) {
        if ((mask & 1) != 0) {
            put_member(encoder, members, (const char *)object + members->offset);
        }
    }
}

void xp_record_get(void *object, xp_decoder_t *decoder, const xp_member_t *members)
{
    xp_wire_t *wire = &decoder->wire;
    uint64_t mask = xp_wire_number(wire, UINT64_MAX);

    for (; members->type != XP_MEMBER_END; mask >>= 1, members++) {
        void *place = (char *)object + members->offset;
        bool is_present = (mask & 1) != 0;

        if (members->type == XP_MEMBER_U64) {
            uint64_t number = is_present ? xp_wire_number(wire, UINT64_MAX) : 0;

            *(uint64_t *)place = number <= INT64_MAX ? number : 0;
        } else if (members->type == XP_MEMBER_U32) {
            *(uint32_t *)place = is_present ? (uint32_t)xp_wire_number(wire, UINT32_MAX) : 0;
        } else if (members->type == XP_MEMBER_BOOL) {
            *(bool *)place = is_present;
        } else if (members->type == XP_MEMBER_ID) {
            xp_wire_bytes(place, wire, XP_MEMBER_ID_BYTES);
        } else {
            *(const char **)place = is_present ? get_text(decoder) : "";
        }
    }
    wire->damaged |= mask != 0;
}

void xp_record_put_shared(xp_encoder_t *encoder, const xp_member_t *members, const void *object,
                          uint64_t hash, xp_buffer_t *scratch)
{
    xp_names_t *names = encoder->names;

    if (names == NULL) {
        put_id(encoder, 0);
        xp_record_put(encoder, members, object);
        return;
    }
    uint64_t id = xp_idmap_get(&names->shared, hash);
    if (id == 0) {
        scratch->length = 0;
        xp_record_put(&(xp_encoder_t){scratch, names}, members, object);
        if (scratch->failed) {
            encoder->out->failed = true;
            return;
        }
        id = names->intern(names, scratch->data, scratch->length, true);
        *xp_idmap_slot(&names->shared, hash) = id;
    }
    put_id(encoder, id);
}

void xp_record_get_shared(void *object, size_t size, xp_decoder_t *decoder,
                          const xp_member_t *members, void (*complete)(void *object))
{
    uint64_t id = get_id(decoder);
    size_t length;

    if (id == 0) {
        xp_record_get(object, decoder, members);
        complete(object);
        return;
    }
    xp_idmap_t *shared = &decoder->names->shared;
    const void *known = (const void *)(uintptr_t)xp_idmap_get(shared, id);
    if (known != NULL) {
        memcpy(object, known, size);
        return;
    }
    const char *bytes = look_up(&length, decoder, id);
    xp_decoder_t inner = {xp_wire_open(bytes, length), decoder->names, decoder->first_id};

    xp_record_get(object, &inner, members);
    complete(object);
    decoder->wire.damaged |= inner.wire.damaged;
    *xp_idmap_slot(shared, id) = (uintptr_t)apr_pmemdup(shared->pool, object, size);
}

void xp_record_put_list(xp_encoder_t *encoder, const xp_member_t *members,
                        const apr_array_header_t *list)
{
    xp_buffer_varint(encoder->out, (uint64_t)list->nelts);
    for (int i = 0; i < list->nelts; i++) {
        xp_record_put(encoder, members, list->elts + (size_t)i * list->elt_size);
    }
}

void xp_record_get_list(apr_array_header_t *list, xp_decoder_t *decoder, const xp_member_t *members)
{
    size_t count = xp_wire_count(&decoder->wire);

    decoder->wire.damaged |= count > XP_RECORD_MAX_LIST;
    for (; count > 0 && !decoder->wire.damaged; count--) {
        xp_record_get(apr_array_push(list), decoder, members);
    }
}
