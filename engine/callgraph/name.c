/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/name.h"

#include <string.h>

#include "engine/base/text.h"

/** The length of the character at the start, or 0 if its first byte must be spelled out. */
static size_t clean_length(const char *bytes, size_t available)
{
    unsigned char first = (unsigned char)bytes[0];

    if (first < 0x80) {
        return first >= 0x20 && first != 0x7F;
    }
    return xp_utf8_length(bytes, available);
}

static bool is_printable_ascii(const char *bytes)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return (((word - 0x20 * ones) | (word + ones) | word) & (0x80 * ones)) == 0;
}

bool xp_name_is_clean(const char *bytes, size_t length)
{
    size_t at = 0;

    while (length - at >= sizeof(uint64_t) && is_printable_ascii(bytes + at)) {
        at += sizeof(uint64_t);
    }
    while (at < length) {
        size_t step = clean_length(bytes + at, length - at);

        if (step == 0) {
            return false;
        }
        at += step;
    }
    return true;
}

size_t xp_name_spell(char *out, const char *bytes, size_t length)
{
    static const char hex[] = "0123456789ABCDEF";
    char *next = out;

    for (size_t at = 0; at < length;) {
        size_t step = clean_length(bytes + at, length - at);

        if (step == 0) {
            unsigned char byte = (unsigned char)bytes[at++];

            *next++ = '\\';
            *next++ = 'x';
            *next++ = hex[byte >> 4];
            *next++ = hex[byte & 0xF];
        }
        for (; step > 0; step--) {
            *next++ = bytes[at++];
        }
    }
    return (size_t)(next - out);
}

char *xp_name_clean(const char *bytes, size_t length, apr_pool_t *pool)
{
    char *name = apr_palloc(pool, 4 * length + 1);

    name[xp_name_spell(name, bytes, length)] = '\0';
    return name;
}

char *xp_name_shorten(const char *bytes, size_t length, size_t limit, apr_pool_t *pool)
{
    const char *whole = xp_name_clean(bytes, length > limit ? limit + 1 : length, pool);
    char *name = apr_palloc(pool, limit + 1);

    xp_text_copy(name, limit + 1, whole, strlen(whole));
    return name;
}

const char *xp_name_arrow(const char *bytes, size_t length)
{
    const char *end = bytes + length;

    for (const char *at = bytes; end - at >= 3; at++) {
        at = memchr(at, '=', (size_t)(end - at) - 2);
        if (!at || (at[1] == '=' && at[2] == '>')) {
            return at;
        }
    }
    return NULL;
}
