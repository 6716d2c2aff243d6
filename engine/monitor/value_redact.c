/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/value_redact.h"

#include <string.h>

#include <apr_cstr.h>

/* Each byte may be spelled as four. */
#define SPELLED_SIZE(length) (4 * (length) + 32)
#define WINDOW ((XP_VALUE_REDACT_SIZE - SPELLED_SIZE(0)) / 4)
#define WINDOW_OVERLAP 512

/* A secret of one character would hide every "1" in the request. */
#define SHORTEST_SECRET 2
#define SHORTEST_HASH 16

static const char HASH_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./+$=,";

static bool starts_with(const char *bytes, size_t length, const char *prefix)
{
    size_t prefix_length = strlen(prefix);

    return length >= prefix_length && memcmp(bytes, prefix, prefix_length) == 0;
}

/* Hashes travel under names such as $hash and $value, so they are known by their shape. */
static size_t hash_length(const char *bytes, size_t available)
{
    static const char *const schemes[] = {"$P$", "$H$", "$S$", "$1$",  "$2a$",    "$2b$",  "$2y$",
                                          "$5$", "$6$", "$y$", "$wp$", "$argon2", "$apr1$"};
    size_t length = 0;

    if (available < SHORTEST_HASH || bytes[0] != '$') {
        return 0;
    }
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes && length == 0; i++) {
        length = starts_with(bytes, available, schemes[i]) ? strlen(schemes[i]) : 0;
    }
    while (length > 0 && length < available && length < XP_VALUE_REDACT_SIZE &&
           memchr(HASH_CHARACTERS, bytes[length], sizeof HASH_CHARACTERS - 1)) {
        length++;
    }
    return length >= SHORTEST_HASH ? length : 0;
}

static void remove_hashes(xp_text_t *text)
{
    const size_t mark = sizeof XP_REDACTED - 1;

    for (char *at = strchr(text->data, '$'); at != NULL; at = strchr(at + 1, '$')) {
        size_t rest = text->length - (size_t)(at - text->data);
        size_t length = hash_length(at, rest);

        if (length > 0) {
            memcpy(at, XP_REDACTED, mark);
            memmove(at + mark, at + length, rest - length + 1);
            text->length -= length - mark;
        }
    }
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Whether the keyword stands here, with a space after it. */
static bool is_keyword(const char *at, const char *end, const char *keyword)
{
    size_t length = strlen(keyword);

    return (size_t)(end - at) > length && is_space(at[length]) &&
           apr_cstr_casecmpn(at, keyword, length) == 0;
}

static bool looks_like_sql(const char *bytes, size_t length)
{
    static const char *const verbs[] = {"select", "insert", "update", "delete", "replace", "with",
                                        "create", "alter",  "grant",  "set",    "call",    "merge"};
    const char *end = bytes + (length < WINDOW ? length : WINDOW);

    while (bytes < end) {
        const char *comment_end = starts_with(bytes, (size_t)(end - bytes), "/*")
                                      ? memmem(bytes, (size_t)(end - bytes), "*/", 2)
                                      : NULL;

        if (comment_end == NULL && !is_space(*bytes) && *bytes != '(') {
            break;
        }
        bytes = comment_end != NULL ? comment_end + 2 : bytes + 1;
    }
    if (!memchr(bytes, ' ', (size_t)(end - bytes))) {
        return false;
    }
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++) {
        if (is_keyword(bytes, end, verbs[i])) {
            return true;
        }
    }
    return false;
}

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
    remove_hashes(text);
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

    return length >= SHORTEST_SECRET &&
           (xp_secrets_equal(secrets, bytes, length) || hash_length(bytes, length) == length);
}

xp_value_t xp_value_redact_string(xp_value_redactor_t *redactor, bool *whole,
                                  const xp_secrets_t *secrets, const xp_value_t *string,
                                  size_t wanted)
{
    const char *bytes = string->string.bytes;
    size_t length = string->string.length;
    size_t readable = length < XP_VALUE_REDACT_READ_MAX ? length : XP_VALUE_REDACT_READ_MAX;
    bool is_sql = looks_like_sql(bytes, length);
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
