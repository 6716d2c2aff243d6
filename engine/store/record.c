/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/record.h"

#include <string.h>

#include "engine/trace/trace.h"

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

/* @return whether the reference stands for the bytes; if not, they must follow */
static bool put_reference(xp_encoder_t *encoder, const void *bytes, size_t length, bool recurs)
{
    xp_names_t *names = encoder->names;
    uint64_t id = names != NULL ? names->intern(names, bytes, length, recurs) : 0;

    xp_buffer_varint(encoder->out, id == 0 ? INLINE : 1 + id - names->first_id);
    return id != 0;
}

/* @return NULL if the bytes follow */
static const char *get_reference(size_t *length, xp_decoder_t *decoder)
{
    uint64_t reference = xp_wire_number(&decoder->wire, UINT32_MAX);
    xp_names_t *names = decoder->names;

    if (reference == INLINE) {
        return NULL;
    }
    const char *bytes =
        names != NULL ? names->look_up(length, names, decoder->first_id + reference - 1) : NULL;
    decoder->wire.damaged |= bytes == NULL;
    return bytes;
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
        const char *text = *(const char *const *)place;

        if (!put_reference(encoder, text, strlen(text), member->type == XP_MEMBER_NAME)) {
            xp_wire_put_text(encoder->out, text);
        }
    } else if (member->type == XP_MEMBER_U64) {
        xp_buffer_varint(encoder->out, *(const uint64_t *)place);
    } else if (member->type == XP_MEMBER_U32) {
        xp_buffer_varint(encoder->out, *(const uint32_t *)place);
    } else if (member->type == XP_MEMBER_ID) {
        xp_buffer_append(encoder->out, place, XP_TRACE_ID_BYTES);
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

static const char *get_text(xp_decoder_t *decoder)
{
    size_t length;
    const char *text = get_reference(&length, decoder);

    return text != NULL ? text : xp_wire_text(&decoder->wire);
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
            xp_wire_bytes(place, wire, XP_TRACE_ID_BYTES);
        } else {
            *(const char **)place = is_present ? get_text(decoder) : "";
        }
    }
    wire->damaged |= mask != 0;
}

void xp_record_put_shared(xp_encoder_t *encoder, const xp_member_t *members, const void *object,
                          xp_buffer_t *scratch)
{
    scratch->length = 0;
    xp_record_put(&(xp_encoder_t){scratch, encoder->names}, members, object);
    if (scratch->failed || !put_reference(encoder, scratch->data, scratch->length, true)) {
        xp_buffer_move(encoder->out, scratch);
    }
}

void xp_record_get_shared(void *object, xp_decoder_t *decoder, const xp_member_t *members)
{
    size_t length;
    const char *bytes = get_reference(&length, decoder);

    if (bytes == NULL) {
        xp_record_get(object, decoder, members);
        return;
    }
    xp_decoder_t inner = {xp_wire_open(bytes, length), decoder->names, decoder->first_id};
    xp_record_get(object, &inner, members);
    decoder->wire.damaged |= inner.wire.damaged;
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
