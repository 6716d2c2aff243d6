/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/value_redact.h"

#include <string.h>

/* Each byte may be spelled as four. */
#define SPELLED_SIZE(length) (4 * (length) + 32)
#define WINDOW ((XP_VALUE_REDACT_SIZE - SPELLED_SIZE(0)) / 4)
#define WINDOW_OVERLAP 512

/* A secret of one character would hide every "1" in the request. */
#define SHORTEST_SECRET 2

/* How many of the bytes, from the first, the text holds unchanged but for \xNN spellings. */
static size_t intact_length(const xp_text_t *text, const char *bytes, size_t length)
{
    static const char digits[] = "0123456789ABCDEF";
    const char *at = text->data;
    size_t intact = 0;

    if (text->length == length && memcmp(at, bytes, length) == 0) {
        return length;
    }
    for (; intact < length; intact++) {
        unsigned char byte = (unsigned char)bytes[intact];

        if (byte != 0 && (unsigned char)*at == byte) {
            at++;
        } else if (at[0] == '\\' && at[1] == 'x' && at[2] == digits[byte >> 4] &&
                   at[3] == digits[byte & 15]) {
            at += 4;
        } else {
            break;
        }
    }
    return intact;
}

static void redact(xp_text_t *text, const xp_secrets_t *secrets, const char *bytes, size_t length,
                   bool is_sql)
{
    if (is_sql) {
        xp_redact_sql(text, secrets, XP_SQL_MYSQL, bytes, length);
    } else {
        xp_redact_text(text, secrets, bytes, length);
    }
}

/* The length of a start of long text in which nothing needs redacting. */
static size_t clean_length(const xp_secrets_t *secrets, const char *bytes, size_t length)
{
    xp_value_redactor_t redactor;
    xp_text_t text;

    for (size_t start = 0;; start += WINDOW - WINDOW_OVERLAP) {
        size_t size = length - start < WINDOW ? length - start : WINDOW;

        xp_text_init(&text, redactor.bytes, sizeof redactor.bytes);
        redact(&text, secrets, bytes + start, size, false);
        if (intact_length(&text, bytes + start, size) < size || start >= XP_VALUE_REDACT_READ_MAX) {
            return start;
        }
        if (start + size == length) {
            return length;
        }
    }
}

bool xp_value_redact_withholds(const xp_secrets_t *secrets, const xp_value_t *string)
{
    const char *bytes = string->string.bytes;
    size_t length = string->string.length;

    return length >= SHORTEST_SECRET && (xp_secrets_equal(secrets, bytes, length) ||
                                         xp_has_secret_shape(secrets->rules, bytes, length));
}

xp_value_t xp_value_redact_string(xp_value_redactor_t *redactor, bool *whole,
                                  const xp_secrets_t *secrets, const xp_value_t *string,
                                  size_t wanted)
{
    const char *bytes = string->string.bytes;
    size_t length = string->string.length;
    size_t readable = length < XP_VALUE_REDACT_READ_MAX ? length : XP_VALUE_REDACT_READ_MAX;
    bool is_sql = xp_looks_like_sql(bytes, length);
    xp_text_t text;
    size_t intact;

    *whole = true;
    if (xp_value_redact_withholds(secrets, string)) {
        return xp_value_of_type(XP_VALUE_SECRET);
    }
    xp_text_init(&text, redactor->bytes,
                 wanted < WINDOW ? SPELLED_SIZE(wanted) : XP_VALUE_REDACT_SIZE);
    redact(&text, secrets, bytes, readable, is_sql);
    intact = intact_length(&text, bytes, readable);
    if (intact < length && intact < wanted && text.cut && !is_sql) {
        size_t clean = clean_length(secrets, bytes, length);

        /* Past what the screen holds, or the screen's own redacted text says more. */
        if (clean >= XP_VALUE_REDACT_SIZE || clean == length) {
            *whole = clean == length;
            return xp_value_string(bytes, clean);
        }
    }
    if (intact == length || intact >= wanted) {
        *whole = intact == length;
        return xp_value_string(bytes, intact);
    }
    *whole = !text.cut && readable == length;
    return xp_value_string(text.data, text.length);
}
