/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_VARINT_H
#define XP_BASE_VARINT_H

#include <stddef.h>
#include <stdint.h>

/*
 * A varint is a number in unsigned LEB128, as in protocol buffers: seven bits in each byte, lowest
 * first, with the top bit set in all bytes but the last. encoding/wire.h reads them.
 */

#define XP_VARINT_MAX_SIZE 10

static inline size_t xp_varint_size(uint64_t number)
{
    return 1 + (size_t)(63 - __builtin_clzll(number | 1)) / 7;
}

/** Write a number where there is room for it. @return the byte after it */
static inline void *xp_varint_put(void *room, uint64_t number)
{
    unsigned char *at = room;

    for (; number >= 0x80; number >>= 7) {
        *at++ = (unsigned char)(number | 0x80);
    }
    *at = (unsigned char)number;
    return at + 1;
}

/** Map 0, -1, 1, -2... to 0, 1, 2, 3..., so that small negative numbers are short too. */
static inline uint64_t xp_zigzag_encode(int64_t number)
{
    return (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
}

static inline int64_t xp_zigzag_decode(uint64_t number)
{
    return (int64_t)(number >> 1 ^ (0 - (number & 1)));
}

#endif
