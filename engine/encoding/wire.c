/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/encoding/wire.h"

#include <string.h>

xp_wire_t xp_wire_open(const void *bytes, size_t length)
{
    const unsigned char *start = bytes != NULL ? bytes : (const void *)"";

    return (xp_wire_t){start, start + length, false};
}

uint64_t xp_wire_number(xp_wire_t *wire, uint64_t most)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && !wire->damaged && wire->at < wire->end; shift += 7) {
        unsigned char byte = *wire->at++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            wire->damaged = number > most;
            return wire->damaged ? 0 : number;
        }
    }
    wire->damaged = true;
    return 0;
}

size_t xp_wire_count(xp_wire_t *wire)
{
    return xp_wire_number(wire, (uint64_t)(wire->end - wire->at));
}

void xp_wire_put_signed(xp_buffer_t *out, int64_t number)
{
    xp_buffer_varint(out, xp_zigzag_encode(number));
}

void xp_wire_put_text(xp_buffer_t *out, const char *text)
{
    xp_buffer_append(out, text, strlen(text) + 1);
}

const char *xp_wire_text(xp_wire_t *wire)
{
    const char *text = (const char *)wire->at;
    const unsigned char *nul = memchr(wire->at, '\0', (size_t)(wire->end - wire->at));

    if (wire->damaged || nul == NULL) {
        wire->damaged = true;
        return "";
    }
    wire->at = nul + 1;
    return text;
}

void xp_wire_bytes(void *bytes, xp_wire_t *wire, size_t length)
{
    wire->damaged |= length > (size_t)(wire->end - wire->at);
    if (wire->damaged) {
        memset(bytes, 0, length);
    } else {
        memcpy(bytes, wire->at, length);
        wire->at += length;
    }
}
