/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_ENCODING_WIRE_H
#define XP_ENCODING_WIRE_H

#include "engine/base/buffer.h"
#include "engine/base/varint.h"

/* The pieces of our stored formats. They are written to an xp_buffer_t, and read back here. */

/** A cursor over untrusted bytes. Once `damaged` is set, reads give 0 and "". */
typedef struct {
    const unsigned char *at;
    const unsigned char *end;
    bool damaged;
} xp_wire_t;

xp_wire_t xp_wire_open(const void *bytes, size_t length);

/** What xp_buffer_varint wrote. A number above `most` is damage. */
uint64_t xp_wire_number(xp_wire_t *wire, uint64_t most);

/** The length of a list whose every element takes at least a byte. */
size_t xp_wire_count(xp_wire_t *wire);

void xp_wire_put_signed(xp_buffer_t *out, int64_t number);

/** Inline, with a fast path for one and two bytes: summing call graphs reads millions of these. */
static inline int64_t xp_wire_signed(xp_wire_t *wire)
{
    if (wire->end - wire->at >= 2 && !wire->damaged) {
        uint64_t first = wire->at[0];
        uint64_t second = wire->at[1] & (0 - (first >> 7));

        if (second < 0x80) {
            wire->at += 1 + (first >> 7);
            return xp_zigzag_decode((first & 0x7F) | second << 7);
        }
    }
    xp_wire_t rest = *wire; /* So that the caller's cursor can stay in registers. */
    uint64_t number = xp_wire_number(&rest, UINT64_MAX);
    *wire = rest;
    return xp_zigzag_decode(number);
}

/** Strings are written with their NUL, so what is read points into the bytes. */
void xp_wire_put_text(xp_buffer_t *out, const char *text);
const char *xp_wire_text(xp_wire_t *wire);

/** Copy out `length` bytes, or zeros. */
void xp_wire_bytes(void *bytes, xp_wire_t *wire, size_t length);

#endif
