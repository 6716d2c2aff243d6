/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_REDACT_CHARACTERS_H
#define XP_REDACT_CHARACTERS_H

#include <stdint.h>

#include "engine/base/ascii.h"

/*
 * Reads text through its encodings, so that each rule is written once: `@` is also %40, %2540,
 * \u0040 and &#64;. Bytes that are not UTF-8 are read as Latin-1.
 */

typedef struct {
    uint32_t code;  /* the code point; 0 at the end of the text */
    uint32_t width; /* the bytes that spell it; 0 at the end of the text */
} xp_character_t;

/** The slow half of xp_character_at(). */
xp_character_t xp_character_decode(const char *text, size_t length);

/** The character that starts the text. */
static inline xp_character_t xp_character_at(const char *text, size_t length)
{
    if (length == 0) {
        return (xp_character_t){0, 0};
    }
    unsigned char byte = (unsigned char)text[0];

    return byte < 0x80 && byte != '%' && byte != '\\' && byte != '&'
               ? (xp_character_t){byte, 1}
               : xp_character_decode(text, length);
}

/** The character as ASCII, or 0 if it is not. */
static inline char xp_character_ascii(xp_character_t character)
{
    return (char)(character.code < 0x80 ? character.code : 0);
}

/** A Latin, Greek or Cyrillic letter in lower case, without its accent. Others are unchanged. */
uint32_t xp_character_fold(uint32_t code);

#endif
