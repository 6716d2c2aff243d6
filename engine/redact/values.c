/* SPDX-License-Identifier: Apache-2.0 */
/* The set of a request's secret values, and the search for them in text. */
#include "engine/redact/search.h"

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
    memcpy(copy->bytes, secrets->bytes, secrets->filled);
}

/* @return the set's count if the value is not in it */
static size_t index_of(const xp_secrets_t *secrets, const char *value, size_t length)
{
    size_t i = 0;

    while (i < secrets->count &&
           (secrets->values[i].length != length ||
            memcmp(secrets->bytes + secrets->values[i].offset, value, kept_length(length)) != 0)) {
        i++;
    }
    return i;
}

bool xp_secrets_equal(const xp_secrets_t *secrets, const char *value, size_t length)
{
    return index_of(secrets, value, length) < secrets->count;
}

/* Those that do not recur matter less, so they cannot crowd the others out. */
static bool has_room(const xp_secrets_t *secrets, size_t length, bool recurs)
{
    return length <= UINT32_MAX &&
           kept_length(length) <= (size_t)(XP_SECRETS_BYTES - secrets->filled) &&
           secrets->count < (recurs ? XP_SECRETS_MAX : XP_SECRETS_MAX / 4);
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
    return !has_room(secrets, length, length >= XP_SECRET_MIN_RECURRING);
}

/* Reads only the kept bytes of the value. @return false if there is no room for it */
static bool add(xp_secrets_t *secrets, const char *value, size_t length, bool recurs)
{
    size_t index = index_of(secrets, value, length);

    if (index == secrets->count) {
        if (!has_room(secrets, length, recurs)) {
            return false;
        }
        secrets->values[secrets->count++] =
            (struct xp_secret){.length = (uint32_t)length, .offset = secrets->filled};
        memcpy(secrets->bytes + secrets->filled, value, kept_length(length));
        secrets->filled += (uint16_t)kept_length(length);
    }
    if (recurs && !secrets->values[index].recurs) {
        uint8_t *first = &secrets->by_first_byte[fold(value[0])];

        secrets->values[index].recurs = true;
        secrets->values[index].next = *first;
        *first = (uint8_t)(index + 1);
        secrets->recurring_count++;
    }
    return true;
}

void xp_secrets_add(xp_secrets_t *secrets, const char *value, size_t length)
{
    if (length > 0) {
        add(secrets, value, length, length >= XP_SECRET_MIN_RECURRING);
    }
}

void xp_secrets_add_used(xp_secrets_t *secrets, const char *value, size_t length)
{
    if (length >= XP_SECRET_MIN_USED && !add(secrets, value, length, true)) {
        secrets->rules = NULL;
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

/* The byte that `%XX`, a backslash escape or an HTML entity starts the text with, or -1. */
static int escaped_byte(size_t *width, const char *text, size_t length)
{
    if (text[0] == '&') {
        xp_character_t entity = xp_character_at(text, length);

        *width = entity.width;
        return entity.width > 1 && entity.code < 0x80 ? (int)entity.code : -1;
    }
    if (text[0] == '\\' && length > 1) {
        *width = 2;
        return (unsigned char)text[1];
    }
    *width = 3;
    return xp_percent_byte(text, length);
}

/* @param is_deep whether an escape is read through all its layers, or through one */
static size_t spelled_at_depth(const char *wanted, size_t wanted_length, const char *text,
                               size_t length, bool is_deep)
{
    size_t at = 0;

    for (size_t i = 0; i < wanted_length; i++) {
        if (at == length) {
            return 0;
        }
        size_t width;
        int byte = escaped_byte(&width, text + at, length - at);
        xp_character_t spelled = xp_character_at(text + at, length - at);
        xp_character_t plain = (unsigned char)wanted[i] < 0x80
                                   ? (xp_character_t){(uint32_t)wanted[i], 1}
                                   : xp_character_at(wanted + i, wanted_length - i);

        if (is_deep && spelled.width > 1 &&
            (spelled.code == plain.code || (spelled.code == '+' && plain.code == ' '))) {
            at += spelled.width;
            i += plain.width - 1;
        } else if (byte >= 0 && fold(byte) == fold(wanted[i])) {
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

/* How many bytes at the start of the text spell `wanted`, escapes allowed; 0 if they do not. */
static size_t spelled_length(const char *wanted, size_t wanted_length, const char *text,
                             size_t length)
{
    /* Most tries end here: the first byte is plain, and the second is another letter. */
    if (length < 2 || (xp_is_alnum(text[0]) && xp_is_alnum(text[1]) && text[1] != wanted[1])) {
        return 0;
    }
    if (length >= wanted_length && memcmp(text, wanted, wanted_length) == 0) {
        return wanted_length;
    }
    /* The secret itself may hold what looks like an escape, such as %41 or &amp;. */
    size_t deep = spelled_at_depth(wanted, wanted_length, text, length, true);

    return deep > 0 ? deep : spelled_at_depth(wanted, wanted_length, text, length, false);
}

/* Does a letter or a digit touch the match? The last digit of `%3D` is none. */
static bool is_inside_a_word(const search_t *search, span_t match)
{
    const char *text = search->text;
    size_t at = match.start;
    bool follows_escape = (at >= 3 && text[at - 3] == '%') || (at >= 5 && text[at - 5] == '%');

    return (at > 0 && xp_is_alnum(text[at - 1]) && !follows_escape) ||
           (match.end < search->length && xp_is_alnum(text[match.end]));
}

/* Lengthens `found` to the longest secret that begins there with the byte `first`. */
static void match_longest(span_t *found, const xp_secrets_t *secrets, int first,
                          const search_t *search)
{
    const char *text = search->text + found->start;
    size_t length = search->length - found->start;

    for (size_t link = secrets->by_first_byte[fold(first)]; link != 0;) {
        const struct xp_secret *secret = &secrets->values[link - 1];
        size_t kept = kept_length(secret->length);
        size_t end = spelled_length(secrets->bytes + secret->offset, kept, text, length);

        for (size_t i = kept; end > 0 && end < length && i < secret->length; i++) {
            size_t width;
            end += escaped_byte(&width, text + end, length - end) < 0 ? 1 : width;
        }
        end += found->start;
        if (end > found->end && (secret->length >= XP_SECRET_MIN_RECURRING ||
                                 !is_inside_a_word(search, (span_t){found->start, end}))) {
            found->end = end;
        }
        link = secret->next;
    }
}

static int first_utf8_byte(uint32_t code)
{
    return (int)(code < 0x80 ? code : code < 0x800 ? 0xC0 | code >> 6 : 0xE0 | (code >> 12 & 15));
}

bool xp_find_known(span_t *found, const xp_secrets_t *secrets, const search_t *search, size_t from)
{
    const char *text = search->text;
    size_t limit = secrets->recurring_count > 0 ? search->limit : 0;

    for (size_t at = from; at < limit; at++) {
        bool may_be_escape = text[at] == '%' || text[at] == '\\' || text[at] == '&';

        if (!may_be_escape && secrets->by_first_byte[fold(text[at])] == 0) {
            continue;
        }
        *found = (span_t){at, at};
        match_longest(found, secrets, text[at], search);
        if (may_be_escape) {
            size_t width;
            int byte = escaped_byte(&width, text + at, search->length - at);
            int decoded = first_utf8_byte(character_at(search, at).code);

            if (byte >= 0 && byte != decoded) {
                match_longest(found, secrets, byte, search);
            }
            match_longest(found, secrets, decoded, search);
        }
        if (found->end > at) {
            return true;
        }
    }
    return false;
}

bool xp_secrets_occur_in(const xp_secrets_t *secrets, const char *text, size_t length)
{
    span_t found;

    return xp_secrets_equal(secrets, text, length) ||
           xp_find_known(&found, secrets,
                         &(search_t){.text = text, .length = length, .limit = length}, 0);
}

bool xp_secrets_overwrite(const xp_secrets_t *secrets, char *text, size_t length)
{
    search_t search = {.text = text, .length = length, .limit = length};
    bool is_changed = false;

    for (span_t found = {0}; xp_find_known(&found, secrets, &search, found.end);) {
        memset(text + found.start, XP_OVERWRITTEN, found.end - found.start);
        is_changed = true;
    }
    return is_changed;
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
