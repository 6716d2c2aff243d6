/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/record.h"

#include <string.h>

#include <apr_strings.h>

#define VERSION 2

/* Bytes are written as 0 and then the bytes, or as 1 + their id - first_id. */
#define INLINE 0

/* Most records are shorter than 128 bytes, so one byte is set aside for a length. */
static size_t begin_length(xp_buffer_t *out)
{
    xp_buffer_char(out, 0);
    return out->length - 1;
}

/* Fill in the length at `start`. If it needs more than its one byte, what follows moves up. */
static void end_length(xp_buffer_t *out, size_t start)
{
    size_t length = out->length - start - 1;
    unsigned char number[10];

    xp_buffer_varint(out, length);
    if (!out->failed) {
        size_t size = out->length - start - 1 - length;

        memcpy(number, out->data + out->length - size, size);
        if (size > 1) {
            memmove(out->data + start + size, out->data + start + 1, length);
        }
        memcpy(out->data + start, number, size);
        out->length--;
    }
}

/* Read a length, and make the wire end after that many bytes. */
static void enter(xp_wire_t *wire)
{
    size_t length = xp_wire_count(wire);

    wire->damaged |= length > (size_t)(wire->end - wire->at);
    wire->end = wire->damaged ? wire->at : wire->at + length;
}

/* Skip what is left of the bytes that were entered. */
static void leave(xp_wire_t *wire, const unsigned char *outer_end)
{
    wire->at = wire->end;
    wire->end = outer_end;
}

xp_encoder_t xp_encoder_open(xp_buffer_t *out, xp_names_t *names)
{
    xp_buffer_varint(out, VERSION);
    xp_buffer_varint(out, names != NULL ? names->first_id : 0);
    return (xp_encoder_t){out, names, 0};
}

void xp_encoder_next_list(xp_encoder_t *encoder, unsigned number, size_t count)
{
    if (encoder->list_start != 0) {
        end_length(encoder->out, encoder->list_start);
        encoder->list_start = 0;
    }
    xp_buffer_varint(encoder->out, number);
    if (number != 0) {
        encoder->list_start = begin_length(encoder->out);
        xp_buffer_varint(encoder->out, count);
    }
}

void xp_encoder_close(xp_encoder_t *encoder)
{
    xp_encoder_next_list(encoder, 0, 0);
}

xp_decoder_t xp_decoder_open(xp_wire_t wire, xp_names_t *names)
{
    xp_decoder_t decoder = {.wire = wire, .names = names, .blob_end = wire.end};

    decoder.version = xp_wire_number(&decoder.wire, VERSION);
    decoder.wire.damaged |= decoder.version == 0;
    decoder.first_id = xp_wire_number(&decoder.wire, INT64_MAX);
    return decoder;
}

static _Thread_local uint64_t damaged_blobs;

bool xp_decoder_close(const xp_decoder_t *decoder)
{
    damaged_blobs += decoder->wire.damaged;
    return !decoder->wire.damaged;
}

uint64_t xp_decoder_take_damaged(void)
{
    uint64_t count = damaged_blobs;

    damaged_blobs = 0;
    return count;
}

uint64_t xp_decoder_next_list(size_t *count, xp_decoder_t *decoder)
{
    xp_wire_t *wire = &decoder->wire;

    if (decoder->version == 1) {
        decoder->list = wire->at < wire->end ? decoder->list + 1 : 0;
    } else {
        if (decoder->list != 0) {
            leave(wire, decoder->blob_end);
        }
        decoder->list = xp_wire_number(wire, UINT32_MAX);
        if (decoder->list != 0) {
            enter(wire);
        }
    }
    *count = decoder->list != 0 ? xp_wire_number(wire, XP_RECORD_MAX_LIST) : 0;
    return wire->damaged ? 0 : decoder->list;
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

static void put_members(xp_encoder_t *encoder, const xp_member_t *members, const void *object)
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

void xp_record_put(xp_encoder_t *encoder, const xp_member_t *members, const void *object)
{
    size_t start = begin_length(encoder->out);

    put_members(encoder, members, object);
    end_length(encoder->out, start);
}

/* @return whether the record has members beyond the table's end */
static bool get_members(void *object, xp_decoder_t *decoder, const xp_member_t *members)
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
            memset(place, 0, XP_MEMBER_ID_BYTES);
            xp_wire_bytes(place, wire, is_present ? XP_MEMBER_ID_BYTES : 0);
        } else {
            *(const char **)place = is_present ? get_text(decoder) : "";
        }
    }
    return mask != 0;
}

void xp_record_get(void *object, xp_decoder_t *decoder, const xp_member_t *members)
{
    const unsigned char *outer_end = decoder->wire.end;

    if (decoder->version == 1) {
        bool has_unknown = get_members(object, decoder, members);

        decoder->wire.damaged |= has_unknown;
        return;
    }
    enter(&decoder->wire);
    get_members(object, decoder, members);
    leave(&decoder->wire, outer_end);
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
        put_members(&(xp_encoder_t){scratch, names, 0}, members, object);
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
    xp_decoder_t inner = *decoder;

    inner.wire = xp_wire_open(bytes, length);
    get_members(object, &inner, members);
    complete(object);
    decoder->wire.damaged |= inner.wire.damaged;
    *xp_idmap_slot(shared, id) = (uintptr_t)apr_pmemdup(shared->pool, object, size);
}

void xp_record_put_list(xp_encoder_t *encoder, unsigned number, const xp_member_t *members,
                        const apr_array_header_t *list)
{
    if (list->nelts > 0) {
        xp_encoder_next_list(encoder, number, (size_t)list->nelts);
    }
    for (int i = 0; i < list->nelts; i++) {
        xp_record_put(encoder, members, list->elts + (size_t)i * list->elt_size);
    }
}
