/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Turns a cache key into a pattern. A key consists of fields, as in `shop:cart_items:12`, and a
 * field of words. A word stays only if it is spelled as a programmer would spell one. From the
 * first other word on, the rest of its field becomes `*`.
 */
#include "engine/redact/redact.h"

#include "engine/base/ascii.h"

/* PHP's shortest session id has 22 characters. */
#define MAX_WORD 20
#define MAX_CONSONANTS 5
#define MAX_KEY 256

/* All that follows one of these goes, since an application may choose ids that look like words. */
static const char *const BEFORE_SECRETS[] = {"sess", "session", "sessions", "mwsession", "sid",
                                             "csrf", "nonce",   "token",    "tokens",    NULL};

static bool ends_field(char c)
{
    return c == ':' || c == '/' || c == '|' || c == '{' || c == '}' || c == '=' || c == '#';
}

static bool ends_word(char c)
{
    return c == '_' || c == '-' || c == '.' || c == '\\';
}

static bool is_vowel(char c)
{
    return c == 'a' || c == 'e' || c == 'i' || c == 'o' || c == 'u' || c == 'y';
}

static bool is_plain_word(const char *word, size_t length)
{
    size_t capitals = 0;
    size_t consonants = 0; /* in a row */

    for (size_t i = 0; i < length; i++) {
        consonants = is_vowel(xp_lower(word[i])) ? 0 : consonants + 1;
        capitals += xp_is_upper(word[i]);
        if (!xp_is_letter(word[i]) || consonants > MAX_CONSONANTS) {
            return false;
        }
    }
    /* Random letters of both cases have more capitals than camelCase has. */
    return length <= MAX_WORD && (capitals == length || capitals <= 1 || capitals * 4 <= length);
}

/* @return how much of the field's start stays */
static size_t plain_length(bool *precedes_secret, const char *field, size_t length)
{
    size_t start = 0;

    for (size_t end = 0; end <= length && !*precedes_secret; end++) {
        if (end == length || ends_word(field[end])) {
            if (!is_plain_word(field + start, end - start)) {
                break;
            }
            *precedes_secret = xp_is_any_word(field + start, end - start, BEFORE_SECRETS);
            start = end + 1;
        }
    }
    if (start < length && memchr(field, '@', length)) {
        return 0;
    }
    return start < length ? start : length;
}

void xp_redact_key(xp_text_t *out, const xp_secrets_t *secrets, const char *key, size_t length)
{
    char buffer[MAX_KEY];
    xp_text_t text;
    bool precedes_secret = false;
    size_t kept = 0; /* The pattern is never longer than the key, so it replaces it in place. */

    xp_text_init(&text, buffer, sizeof buffer);
    xp_redact_text(&text, secrets, key, length);
    for (size_t start = 0, end = 0; start < text.length; start = ++end) {
        while (end < text.length && (precedes_secret || !ends_field(buffer[end]))) {
            end++;
        }
        size_t plain = plain_length(&precedes_secret, buffer + start, end - start);
        bool is_whole = plain == end - start;

        memmove(buffer + kept, buffer + start, plain);
        kept += plain;
        if (!is_whole) {
            buffer[kept++] = '*';
        }
        if (end == text.length || (precedes_secret && !is_whole)) {
            break;
        }
        buffer[kept++] = buffer[end];
    }
    xp_text_add_bytes(out, buffer, kept);
}
