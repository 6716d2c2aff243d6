/* SPDX-License-Identifier: Apache-2.0 */
/* The set of a request's secret values, and the search for them in text. */
#include "engine/redact/redact.h"

#include "engine/base/ascii.h"

/* A longer secret is known by its first bytes and its length. */
#define KEPT_LENGTH 128

static size_t kept_length(size_t length)
{
    return length < KEPT_LENGTH ? length : KEPT_LENGTH;
}

/* A plus and a space pass for each other, since some encodings swap them and some do not. */
static unsigned char fold(int byte)
{
    return byte == '+' ? ' ' : (unsigned char)byte;
}

void xp_secrets_init(xp_secrets_t *secrets, const xp_redact_rules_t *rules)
{
    memset(secrets, 0, offsetof(xp_secrets_t, values));
    secrets->rules = rules;
}

void xp_secrets_copy(xp_secrets_t *copy, const xp_secrets_t *secrets)
{
    memcpy(copy, secrets, offsetof(xp_secrets_t, values) + secrets->count * sizeof *copy->values);
    memcpy(copy->bytes, secrets->bytes, secrets->used);
}

bool xp_secrets_equal(const xp_secrets_t *secrets, const char *value, size_t length)
{
    for (size_t i = 0; i < secrets->count; i++) {
        const struct xp_secret *secret = &secrets->values[i];

        if (secret->length == length &&
            memcmp(secrets->bytes + secret->offset, value, kept_length(length)) == 0) {
            return true;
        }
    }
    return false;
}

/* Short ones matter less, so they cannot crowd the others out. */
static bool has_room(const xp_secrets_t *secrets, size_t length)
{
    return length <= UINT32_MAX &&
           kept_length(length) <= (size_t)(XP_SECRETS_BYTES - secrets->used) &&
           secrets->count <
               (length >= XP_SECRET_MIN_RECURRING ? XP_SECRETS_MAX : XP_SECRETS_MAX / 4);
}

bool xp_secrets_may_equal(const xp_secrets_t *secrets, const char *value, size_t length)
{
    size_t kept = kept_length(length);

    for (size_t i = 0; i < secrets->count; i++) {
        const char *bytes = secrets->bytes + secrets->values[i].offset;
        size_t same = 0;

        if (secrets->values[i].length != length) {
            continue;
        }
        while (same < kept && fold(bytes[same]) == fold(value[same])) {
            same++;
        }
        if (same == kept) {
            return true;
        }
    }
    return !has_room(secrets, length);
}

/* Reads only the kept bytes of the value. */
void xp_secrets_add(xp_secrets_t *secrets, const char *value, size_t length)
{
    bool recurring = length >= XP_SECRET_MIN_RECURRING;
    size_t kept = kept_length(length);

    if (length == 0 || !has_room(secrets, length) || xp_secrets_equal(secrets, value, length)) {
        return;
    }
    struct xp_secret *secret = &secrets->values[secrets->count++];
    *secret = (struct xp_secret){.length = (uint32_t)length, .offset = secrets->used};
    memcpy(secrets->bytes + secrets->used, value, kept);
    secrets->used += (uint16_t)kept;
    if (recurring) {
        uint8_t *first = &secrets->by_first_byte[fold(value[0])];

        secret->next = *first;
        *first = (uint8_t)secrets->count;
        secrets->recurring_count++;
    }
}

void xp_secrets_add_encoded(xp_secrets_t *secrets, const char *value, size_t length)
{
    char kept[KEPT_LENGTH];
    size_t decoded = 0;

    for (size_t at = 0; at < length; decoded++) {
        int byte = xp_percent_byte(value + at, length - at);

        if (decoded < sizeof kept) {
            kept[decoded] = (char)(byte < 0 ? value[at] : byte);
        }
        at += byte < 0 ? 1 : 3;
    }
    xp_secrets_add(secrets, kept, decoded);
}

static int entity_byte(size_t *width, const char *text, size_t length)
{
    static const char *const entities[] = {"&amp;", "&quot;", "&#039;", "&lt;", "&gt;"};
    static const char bytes[] = "&\"'<>";

    for (size_t i = 0; i < sizeof entities / sizeof *entities; i++) {
        if (xp_starts_with(text, length, entities[i])) {
            *width = strlen(entities[i]);
            return bytes[i];
        }
    }
    return -1;
}

/* The byte that `%XX`, a backslash escape or an HTML entity starts the text with, or -1. */
static int escaped_byte(size_t *width, const char *text, size_t length)
{
    if (text[0] == '&') {
        return entity_byte(width, text, length);
    }
    if (text[0] == '\\' && length > 1) {
        *width = 2;
        return (unsigned char)text[1];
    }
    *width = 3;
    return xp_percent_byte(text, length);
}

/* How many bytes at the start of the text spell `wanted`, escapes allowed; 0 if they do not. */
static size_t spelled_length(const char *wanted, size_t wanted_length, const char *text,
                             size_t length)
{
    size_t at = 0;

    if (length >= wanted_length && text[1] == wanted[1] &&
        memcmp(text, wanted, wanted_length) == 0) {
        return wanted_length;
    }
    for (size_t i = 0; i < wanted_length; i++) {
        if (at == length) {
            return 0;
        }
        size_t width;
        int byte = escaped_byte(&width, text + at, length - at);

        if (byte >= 0 && fold(byte) == fold(wanted[i])) {
            at += width;
        } else if (fold(text[at]) == fold(wanted[i])) {
            bool doubled_quote = text[at] == '\'' && at + 1 < length && text[at + 1] == '\'' &&
                                 i + 1 < wanted_length && wanted[i + 1] != '\'';
            at += doubled_quote ? 2 : 1;
        } else {
            /* PHP's stack traces show the first 15 bytes of an argument. */
            bool is_cut =
                i >= XP_SECRET_MIN_RECURRING && xp_starts_with(text + at, length - at, "...");
            return is_cut ? at : 0;
        }
    }
    return at;
}

/* The longest match, at the start of the text, among the secrets that begin with `first`. */
static size_t longest_match(const xp_secrets_t *secrets, int first, const char *text, size_t length)
{
    size_t longest = 0;

    for (size_t link = secrets->by_first_byte[fold(first)]; link != 0;) {
        const struct xp_secret *secret = &secrets->values[link - 1];
        size_t kept = kept_length(secret->length);
        size_t end = spelled_length(secrets->bytes + secret->offset, kept, text, length);

        for (size_t i = kept; end > 0 && end < length && i < secret->length; i++) {
            size_t width;
            end += escaped_byte(&width, text + end, length - end) < 0 ? 1 : width;
        }
        longest = end > longest ? end : longest;
        link = secret->next;
    }
    return longest;
}

static size_t match_at(const xp_secrets_t *secrets, const char *text, size_t length)
{
    size_t plain = longest_match(secrets, text[0], text, length);
    size_t width;
    int byte = escaped_byte(&width, text, length);
    size_t escaped = byte < 0 ? 0 : longest_match(secrets, byte, text, length);

    return plain > escaped ? plain : escaped;
}

/* Where the first secret starts, if before `limit`; otherwise `limit`, and `*match` is 0. */
static size_t find(size_t *match, const xp_secrets_t *secrets, const char *text, size_t length,
                   size_t limit)
{
    for (size_t at = 0; at < limit && length - at >= XP_SECRET_MIN_RECURRING; at++) {
        char c = text[at];

        if (secrets->by_first_byte[fold(c)] != 0 || c == '%' || c == '\\' || c == '&') {
            *match = match_at(secrets, text + at, length - at);
            if (*match > 0) {
                return at;
            }
        }
    }
    *match = 0;
    return limit;
}

bool xp_secrets_occur_in(const xp_secrets_t *secrets, const char *text, size_t length)
{
    size_t match;

    return xp_secrets_equal(secrets, text, length) ||
           (secrets->recurring_count > 0 && find(&match, secrets, text, length, length) < length);
}

bool xp_secrets_touch(const xp_secrets_t *secrets, const char *text, size_t length)
{
    for (size_t i = 0; i < secrets->count; i++) {
        const struct xp_secret *secret = &secrets->values[i];

        if (secret->length < XP_SECRET_MIN_RECURRING &&
            memmem(text, length, secrets->bytes + secret->offset, secret->length)) {
            return true;
        }
    }
    return xp_secrets_occur_in(secrets, text, length);
}

void xp_redact_recurring(xp_text_t *out, const xp_secrets_t *secrets, const char *text,
                         size_t length)
{
    if (secrets->recurring_count == 0) {
        xp_text_add_bytes(out, text, length);
        return;
    }
    while (length > 0 && !out->cut) {
        /* One more than fits: the output is then cut, and the rest need not be searched. */
        size_t room = out->size - out->length;
        size_t match;
        size_t plain = find(&match, secrets, text, length, length < room ? length : room);

        xp_text_add_bytes(out, text, plain);
        if (match > 0) {
            xp_text_add(out, XP_REDACTED);
        }
        text += plain + match;
        length -= plain + match;
    }
}
