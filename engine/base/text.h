/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_TEXT_H
#define XP_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include <apr_pools.h>

/**
 * Text in a caller's buffer: always terminated, always valid UTF-8, never allocating.
 * What does not fit is dropped, and the text then ends in an ellipsis.
 */
typedef struct {
    char *data;
    size_t length;
    size_t size;
    bool cut; /* Once set, further additions are ignored. */
} xp_text_t;

/** @param size at least 4 */
void xp_text_init(xp_text_t *text, char *buffer, size_t size);

/** Add any bytes. NUL, and bytes that are not UTF-8, are spelled like \xE9. */
void xp_text_add_bytes(xp_text_t *text, const char *bytes, size_t length);

void xp_text_add(xp_text_t *text, const char *string);

/** For numbers and short phrases: one call adds at most 511 bytes. */
void xp_text_printf(xp_text_t *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/** Copy bytes into a fixed field, under the same rules. */
void xp_text_copy(char *field, size_t size, const char *bytes, size_t length);

/** All of the bytes, spelled as xp_text_add_bytes does. */
char *xp_text_clean(const char *bytes, size_t length, apr_pool_t *pool);

/** How many bytes at the start are ASCII other than NUL. */
size_t xp_ascii_length(const char *bytes, size_t length);

/** The length of the UTF-8 character that starts the bytes, or 0 if none does. */
size_t xp_utf8_length(const char *bytes, size_t available);

/** Is this a byte of a UTF-8 character other than its first? */
static inline bool xp_utf8_is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/** The start of the character that holds `text[offset]`: a place where the text may be cut. */
size_t xp_utf8_floor(const char *text, size_t offset);

/** The length of text that has been cut, without a last character that the cut has split. */
size_t xp_utf8_whole_length(const char *text, size_t length);

/** The number of characters in the text. */
size_t xp_utf8_count(const char *text, size_t length);

#endif
