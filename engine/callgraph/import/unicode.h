/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_IMPORT_UNICODE_H
#define XP_CALLGRAPH_IMPORT_UNICODE_H

#include <stdint.h>

/**
 * Write one UTF-16 character as UTF-8, in at most three bytes per unit. Half of a surrogate pair
 * gives bytes that are not valid UTF-8, which names then spell out.
 * @param next the following unit, or -1
 * @return how many units were used
 */
static inline int xp_utf16_put(char **out, int32_t unit, int32_t next)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int32_t code = unit;
    int used = 1;

    if (unit >= 0xD800 && unit <= 0xDBFF && next >= 0xDC00 && next <= 0xDFFF) {
        code = 0x10000 + ((unit - 0xD800) << 10) + (next - 0xDC00);
        used = 2;
    }
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char)(leads[trailing] | code >> (6 * trailing));
    while (trailing-- > 0) {
        *(*out)++ = (char)(0x80 | ((code >> (6 * trailing)) & 0x3F));
    }
    return used;
}

#endif
