/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/fingerprint.h"

#include <apr_strings.h>

#include "engine/base/text.h"
#include "engine/base/ascii.h"

enum {
    MAX_MESSAGE = 200,
    MAX_HOST = 260,
};

typedef struct {
    char data[XP_FINGERPRINT_SIZE];
    size_t length;
} draft_t;

static bool is_full(const draft_t *draft)
{
    return draft->length == sizeof draft->data;
}

static void put(draft_t *draft, char c)
{
    if (!is_full(draft)) {
        draft->data[draft->length++] = c;
    }
}

static bool ends_with(const draft_t *draft, const char *suffix)
{
    size_t length = strlen(suffix);

    return draft->length >= length &&
           memcmp(draft->data + draft->length - length, suffix, length) == 0;
}

/* Without a last character that the cut has split. */
static const char *finish(const draft_t *draft, apr_pool_t *pool)
{
    size_t length = draft->length;
    size_t last = length;

    while (last > 0 && (draft->data[--last] & 0xC0) == 0x80) {
    }
    if (length > 0 && xp_utf8_length(draft->data + last, length - last) == 0) {
        length = last;
    }
    while (length > 0 && draft->data[length - 1] == ' ') {
        length--;
    }
    return apr_pstrmemdup(pool, draft->data, length);
}

static bool is_word_byte(char c)
{
    return xp_is_alnum(c) || c == '_' || c == '$' || (c & 0x80) != 0;
}

static const char *skip_word(const char *at)
{
    while (is_word_byte(*at)) {
        at++;
    }
    return at;
}

static const char *skip_quoted(const char *at, bool backslash_escapes)
{
    char quote = *at++;

    while (*at != '\0') {
        if (*at == quote && at[1] != quote) {
            return at + 1;
        }
        at += *at == quote || (backslash_escapes && *at == '\\' && at[1] != '\0') ? 2 : 1;
    }
    return at;
}

static const char *skip_number(const char *at)
{
    for (at++; is_word_byte(*at) || *at == '.' ||
               ((*at == '-' || *at == '+') && xp_lower(at[-1]) == 'e');) {
        at++;
    }
    return at;
}

/* The end of white space or a comment that starts here, or NULL. */
static const char *skip_blank(const char *at, bool mysql)
{
    if (xp_is_space(*at)) {
        return at + 1;
    }
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");

        return end != NULL ? end + 2 : at + strlen(at);
    }
    if ((at[0] == '-' && at[1] == '-' && (!mysql || xp_is_space(at[2]))) || (mysql && *at == '#')) {
        return at + strcspn(at, "\n");
    }
    return NULL;
}

static bool expects_value(const draft_t *draft)
{
    size_t length = draft->length - (ends_with(draft, " ") ? 1 : 0);

    return length > 0 && strchr("=<>(,", draft->data[length - 1]) != NULL;
}

/* The end of a literal or a placeholder that starts here, or NULL. */
static const char *skip_value(const char *at, const draft_t *draft, bool mysql)
{
    if (*at == '\'' || (*at == '"' && mysql)) {
        return skip_quoted(at, mysql);
    }
    if (xp_is_letter(*at)) {
        bool is_prefix = at[1] == '\'' && strchr("xbne", xp_lower(*at)) != NULL;

        return is_prefix ? skip_quoted(at + 1, mysql || xp_lower(*at) == 'e') : NULL;
    }
    if (xp_is_digit(*at) || (*at == '-' && xp_is_digit(at[1]) && expects_value(draft))) {
        return skip_number(at);
    }
    if (*at == '?' || (*at == '$' && xp_is_digit(at[1])) ||
        (*at == ':' && is_word_byte(at[1]) && !ends_with(draft, ":"))) {
        return skip_word(at + 1);
    }
    if (at[0] == '$' && at[1] == '$') {
        const char *end = strstr(at + 2, "$$");

        return end != NULL ? end + 2 : at + strlen(at);
    }
    return NULL;
}

/* Take back a comma that follows `item`, which the caller was about to repeat. */
static bool continues_list(draft_t *draft, const char *item)
{
    size_t length = draft->length;

    draft->length -= ends_with(draft, " ") ? 1 : 0;
    if (ends_with(draft, ",")) {
        draft->length--;
        draft->length -= ends_with(draft, " ") ? 1 : 0;
        if (ends_with(draft, item)) {
            return true;
        }
    }
    draft->length = length;
    return false;
}

static void put_closing_parenthesis(draft_t *draft)
{
    draft->length -= ends_with(draft, " ") ? 1 : 0;
    if (ends_with(draft, "(?")) {
        draft->length -= 2;
        if (continues_list(draft, "(?)")) {
            return;
        }
        draft->length += 2;
    }
    put(draft, ')');
}

static const char *put_span(draft_t *draft, const char *at, const char *end)
{
    while (at < end) {
        put(draft, *at++);
    }
    return end;
}

const char *xp_fingerprint_sql(const char *sql, const char *driver, apr_pool_t *pool)
{
    bool mysql = strncmp(driver, "pgsql", 5) != 0 && strncmp(driver, "sqlite", 6) != 0;
    draft_t draft;
    const char *end;

    draft.length = 0;
    for (const char *at = sql; *at != '\0' && !is_full(&draft); at = end) {
        if ((end = skip_blank(at, mysql)) != NULL) {
            if (draft.length > 0 && !ends_with(&draft, " ") && !ends_with(&draft, "(")) {
                put(&draft, ' ');
            }
        } else if ((end = skip_value(at, &draft, mysql)) != NULL) {
            if (!continues_list(&draft, "?")) {
                put(&draft, '?');
            }
        } else if (*at == ')') {
            put_closing_parenthesis(&draft);
            end = at + 1;
        } else if (*at == '`' || *at == '"') {
            end = put_span(&draft, at, skip_quoted(at, false));
        } else {
            end = put_span(&draft, at, is_word_byte(*at) ? skip_word(at) : at + 1);
        }
    }
    while (ends_with(&draft, " ") || ends_with(&draft, ";")) {
        draft.length--;
    }
    return finish(&draft, pool);
}

const char *xp_fingerprint_message(const char *message, apr_pool_t *pool)
{
    draft_t draft;
    const char *end;

    draft.length = 0;
    for (const char *at = message; *at != '\0' && *at != '\n' && draft.length < MAX_MESSAGE;
         at = end) {
        if (*at == '"' || (*at == '\'' && (at == message || !is_word_byte(at[-1])))) {
            static const char mask[] = "\"?\"";

            put_span(&draft, mask, mask + strlen(mask));
            end = skip_quoted(at, false);
        } else if (xp_is_digit(*at)) {
            put(&draft, 'N');
            end = skip_word(at);
        } else {
            end = put_span(&draft, at, is_word_byte(*at) ? skip_word(at) : at + 1);
        }
    }
    return finish(&draft, pool);
}

static const char *skip_scheme(const char *url)
{
    const char *end = url + strcspn(url, ":/?#");

    return strncmp(end, "://", 3) == 0 ? end + 3 : url;
}

const char *xp_url_path(const char *url)
{
    const char *authority = skip_scheme(url);

    return authority + strcspn(authority, "/?#");
}

const char *xp_url_host(const char *url, apr_pool_t *pool)
{
    const char *start = skip_scheme(url);
    const char *end = xp_url_path(url);
    const char *at_sign = memrchr(start, '@', (size_t)(end - start));
    draft_t draft;

    draft.length = 0;
    for (start = at_sign != NULL ? at_sign + 1 : start; start < end && draft.length < MAX_HOST;) {
        put(&draft, xp_lower(*start++));
    }
    return finish(&draft, pool);
}
