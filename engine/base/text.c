/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static const char ellipsis[] = "\xE2\x80\xA6";

enum {
    ESCAPE_LENGTH = 4
};

size_t xp_utf8_length(const char *bytes, size_t available)
{
    const unsigned char *at = (const unsigned char *)bytes;

    if (available == 0 || at[0] < 0x80) {
        return available > 0;
    }
    size_t length = at[0] < 0xC2 ? 0 : at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : at[0] < 0xF5 ? 4 : 0;
    if (length == 0 || length > available) {
        return 0;
    }
    for (size_t i = 1; i < length; i++) {
        if (!xp_utf8_is_continuation(bytes[i])) {
            return 0;
        }
    }
    bool overlong = (at[0] == 0xE0 && at[1] < 0xA0) || (at[0] == 0xF0 && at[1] < 0x90);
    bool surrogate = at[0] == 0xED && at[1] > 0x9F;
    bool beyond_unicode = at[0] == 0xF4 && at[1] > 0x8F;
    return overlong || surrogate || beyond_unicode ? 0 : length;
}

size_t xp_utf8_floor(const char *text, size_t offset)
{
    while (offset > 0 && xp_utf8_is_continuation(text[offset])) {
        offset--;
    }
    return offset;
}

size_t xp_utf8_whole_length(const char *text, size_t length)
{
    size_t last = length > 0 ? xp_utf8_floor(text, length - 1) : 0;

    return xp_utf8_length(text + last, length - last) > 0 ? length : last;
}

size_t xp_utf8_count(const char *text, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++) {
        count += !xp_utf8_is_continuation(text[i]);
    }
    return count;
}

void xp_text_init(xp_text_t *text, char *buffer, size_t size)
{
    *text = (xp_text_t){.data = buffer, .size = size};
    buffer[0] = '\0';
}

static void cut(xp_text_t *text)
{
    size_t last_start = text->size - sizeof ellipsis;

    if (text->length > last_start) {
        text->length = xp_utf8_floor(text->data, last_start);
    }
    memcpy(text->data + text->length, ellipsis, sizeof ellipsis);
    text->length += sizeof ellipsis - 1;
    text->cut = true;
}

/** Add a piece whole, or end the text. */
static void add_piece(xp_text_t *text, const char *piece, size_t length)
{
    if (length >= text->size - text->length) {
        cut(text);
        return;
    }
    memcpy(text->data + text->length, piece, length);
    text->length += length;
    text->data[text->length] = '\0';
}

size_t xp_ascii_length(const char *bytes, size_t length)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t at = 0;

    for (uint64_t word; length - at >= sizeof word; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (((word - ones) | word) & ones << 7) {
            break;
        }
    }
    while (at < length && (signed char)bytes[at] > 0) {
        at++;
    }
    return at;
}

void xp_text_add_bytes(xp_text_t *text, const char *bytes, size_t length)
{
    static const char digits[] = "0123456789ABCDEF";

    while (length > 0 && !text->cut) {
        size_t room = text->size - text->length - 1;
        size_t taken = xp_ascii_length(bytes, length < room ? length : room);

        if (taken == 0 && bytes[0] != '\0') {
            taken = xp_utf8_length(bytes, length);
        }
        if (taken > 0) {
            add_piece(text, bytes, taken);
        } else {
            unsigned char byte = (unsigned char)bytes[0];
            char escape[ESCAPE_LENGTH] = {'\\', 'x', digits[byte >> 4], digits[byte & 15]};

            add_piece(text, escape, sizeof escape);
            taken = 1;
        }
        bytes += taken;
        length -= taken;
    }
}

void xp_text_add(xp_text_t *text, const char *string)
{
    xp_text_add_bytes(text, string, strlen(string));
}

void xp_text_printf(xp_text_t *text, const char *format, ...)
{
    char formatted[512] = "";
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(formatted, sizeof formatted, format, arguments);
    va_end(arguments);
    xp_text_add(text, formatted);
}

void xp_text_copy(char *field, size_t size, const char *bytes, size_t length)
{
    xp_text_t text;

    xp_text_init(&text, field, size);
    xp_text_add_bytes(&text, bytes, length);
}

char *xp_text_clean(const char *bytes, size_t length, apr_pool_t *pool)
{
    size_t plain = xp_ascii_length(bytes, length);
    size_t size = plain + (length - plain) * ESCAPE_LENGTH + sizeof ellipsis;
    char *clean = apr_palloc(pool, size);

    xp_text_copy(clean, size, bytes, length);
    return clean;
}
