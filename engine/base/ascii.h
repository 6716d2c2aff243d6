/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_ASCII_H
#define XP_BASE_ASCII_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Tests on bytes that, unlike ctype.h's, do not follow the locale that a PHP script has set. */

static inline bool xp_is_upper(char c)
{
    return (unsigned char)(c - 'A') < 26;
}

static inline bool xp_is_lower(char c)
{
    return (unsigned char)(c - 'a') < 26;
}

static inline bool xp_is_letter(char c)
{
    return xp_is_lower((char)(c | 0x20));
}

static inline bool xp_is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

static inline bool xp_is_alnum(char c)
{
    return xp_is_letter(c) || xp_is_digit(c);
}

/** Can this byte be part of a name in PHP or SQL? */
static inline bool xp_is_word_byte(char c)
{
    return xp_is_alnum(c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static inline bool xp_is_space(char c)
{
    return c == ' ' || (unsigned char)(c - '\t') < 5;
}

static inline char xp_lower(char c)
{
    return (char)(xp_is_upper(c) ? c | 0x20 : c);
}

/** The byte that `%XX` at the start of the text stands for, or -1. */
static inline int xp_percent_byte(const char *text, size_t length)
{
    int value = 0;

    if (length < 3 || text[0] != '%') {
        return -1;
    }
    for (size_t i = 1; i < 3; i++) {
        char c = xp_lower(text[i]);
        if (!xp_is_digit(c) && (c < 'a' || c > 'f')) {
            return -1;
        }
        value = value * 16 + (xp_is_digit(c) ? c - '0' : c - 'a' + 10);
    }
    return value;
}

/** @param prefix in lower case; the text may be in any */
static inline bool xp_starts_with(const char *text, size_t length, const char *prefix)
{
    for (size_t i = 0; prefix[i] != '\0'; i++) {
        if (i == length || xp_lower(text[i]) != prefix[i]) {
            return false;
        }
    }
    return true;
}

/** @param word in lower case; the text may be in any */
static inline bool xp_is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && xp_starts_with(text, length, word);
}

/** @param words in lower case, ending with NULL */
static inline bool xp_is_any_word(const char *text, size_t length, const char *const *words)
{
    for (; length > 0 && *words; words++) {
        if (**words == xp_lower(*text) && xp_is_word(text, length, *words)) {
            return true;
        }
    }
    return false;
}

#endif
