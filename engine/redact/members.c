/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds secrets in structured text: JSON, also inside a URL or a string, PHP's dumps and XML. In
 * those and in forms, it finds the label that says what the `value` of a pair is.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/redact/search.h"

#define MAX_PADDING 8
#define MAX_BRACKET_WIDTH 5
#define MAX_SPELLED_LABEL 512
#define NEIGHBOURS 6 /* the fields on each side of a form's value that may be its label */
#define STEPS_PER_CHARACTER 4
#define BYTES_PER_STEP 16 /* of memmem() */

static const char *const label_names[] = {"name", "key", NULL};

/* One character of the text, and the bytes that spell it. */
typedef struct {
    int byte; /* -1 outside the text */
    size_t width;
} character_t;

/* Reads a member's value. */
typedef struct {
    const search_t *search;
    size_t at;
    bool is_encoded; /* as in a URL, where a plain & ends it */
} reader_t;

/* The name of a member, and how its text is written. */
typedef struct {
    span_t name;
    int sign;       /* ':' for JSON, '=' for a dump, ';' for PHP's serialization */
    int quote;      /* or ']' */
    size_t escapes; /* the backslashes before each quote */
    bool is_encoded;
} member_t;

static character_t character_before(const char *text, size_t from, size_t end)
{
    int byte = end - from >= 3 ? xp_percent_byte(text + end - 3, 3) : -1;

    if (byte >= 0) {
        return (character_t){byte, 3};
    }
    return (character_t){end > from ? (unsigned char)text[end - 1] : -1, 1};
}

static character_t peek(const reader_t *reader)
{
    const char *text = reader->search->text + reader->at;
    size_t length = reader->search->length - reader->at;

    if (length == 0 || (reader->is_encoded && text[0] == '&')) {
        return (character_t){-1, 0};
    }
    int byte = reader->is_encoded ? xp_percent_byte(text, length) : -1;
    return byte >= 0 ? (character_t){byte, 3} : (character_t){(unsigned char)text[0], 1};
}

static bool is_quote(int byte)
{
    return byte == '"' || byte == '\'';
}

/* A URL spells a space as +, and PHP as _ in the name of a form's field. */
static bool is_padding(int byte)
{
    return byte == '+' || byte == '_' || (byte > 0 && xp_is_space((char)byte));
}

static size_t skip_backslashes(reader_t *reader)
{
    size_t count = 0;

    for (character_t c; (c = peek(reader)).byte == '\\'; reader->at += c.width) {
        count++;
    }
    return count;
}

/* Each string that the text was put into doubles its backslashes, and adds one to its quotes. */
static span_t read_string(reader_t *reader, size_t escapes)
{
    character_t quote = peek(reader);
    size_t start = reader->at + quote.width;

    for (reader->at = start;; reader->at += peek(reader).width) {
        size_t end = reader->at;
        size_t count = skip_backslashes(reader);
        int byte = peek(reader).byte;

        if (byte < 0 || (byte == quote.byte && count % (2 * escapes + 2) == escapes)) {
            return (span_t){start, count == escapes ? end : reader->at};
        }
    }
}

static span_t read_until(reader_t *reader, const char *ends)
{
    size_t start = reader->at;

    for (character_t c; (c = peek(reader)).byte >= 0 && (c.byte == 0 || !strchr(ends, c.byte));) {
        reader->at += c.width;
    }
    return (span_t){start, reader->at};
}

static span_t read_value(reader_t *reader, const char *scalar_ends)
{
    for (character_t c; is_padding((c = peek(reader)).byte);) {
        reader->at += c.width;
    }
    reader_t string = *reader;
    size_t escapes = skip_backslashes(&string);
    int first = peek(&string).byte;

    if (is_quote(first)) {
        return read_string(&string, escapes);
    }
    return read_until(reader, first == '{' || first == '[' ? "" : scalar_ends);
}

/* The member whose sign is at `at`. @return false if no name stands before it */
static bool read_name(member_t *member, const char *text, size_t from, size_t at)
{
    int sign = text[at] == '%' ? ':' : text[at];
    character_t closing = character_before(text, from, at);
    size_t end = at;

    for (int i = 0; i < MAX_PADDING && is_padding(closing.byte); i++) {
        end -= closing.width;
        closing = character_before(text, from, end);
    }
    if (!is_quote(closing.byte) && !(sign == '=' && closing.byte == ']')) {
        return false;
    }
    *member = (member_t){.sign = sign,
                         .quote = closing.byte,
                         .is_encoded = sign == ':' && (closing.width > 1 || text[at] == '%')};
    end -= closing.width;
    for (character_t c; (c = character_before(text, from, end)).byte == '\\'; member->escapes++) {
        end -= c.width;
    }
    member->name = (span_t){name_start(text, from, end), end};
    if (closing.byte == ']' && member->name.start < end && text[member->name.start] == '[' &&
        !memchr(text + member->name.start, ']', end - member->name.start)) {
        member->name.start++;
    }
    return member->name.start < end;
}

/* What follows the sign, which ends at `at`. */
static span_t read_member_value(const search_t *search, const member_t *member, size_t at)
{
    reader_t reader = {search, at, member->is_encoded};

    if (member->sign == ';') {
        read_until(&reader, "\";");
    }
    return read_value(&reader, member->sign == '=' ? "\n" : ",}] ");
}

/* The search, cut short after a label that starts at `at`. */
static search_t around_label(const search_t *search, size_t at)
{
    search_t near = *search;

    near.length = search->length - at < MAX_SPELLED_LABEL ? search->length : at + MAX_SPELLED_LABEL;
    return near;
}

static bool is_secret_label(const search_t *search, span_t label)
{
    char decoded[MAX_SPELLED_LABEL];
    size_t length = 0;

    for (size_t at = label.start; at < label.end && length < sizeof decoded; length++) {
        int byte = xp_percent_byte(search->text + at, label.end - at);

        decoded[length] = (char)(byte < 0 ? search->text[at] : byte);
        at += byte < 0 ? 1 : 3;
    }
    return !take_steps(search, length) ||
           (length > 0 && xp_redact_is_secret_label(search->rules, decoded, length));
}

/* Is the member whose sign is text[sign.start, sign.end) a label that names a secret? */
static bool labels_a_secret(const search_t *search, span_t sign)
{
    member_t member;

    if (!read_name(&member, search->text, 0, sign.start) ||
        !xp_is_any_word(search->text + member.name.start, member.name.end - member.name.start,
                        label_names)) {
        return false;
    }
    size_t at = sign.end + (member.sign == '=' && sign.end < search->length);
    search_t near = around_label(search, at);

    return is_secret_label(search, read_member_value(&near, &member, at));
}

/* Moves over one character, and the backslashes before it. @return its byte, or -1 at an end */
static int move(reader_t *reader, span_t *place, size_t *escapes, bool is_forward)
{
    if (is_forward) {
        *escapes = skip_backslashes(reader);
        character_t c = peek(reader);

        *place = (span_t){reader->at, reader->at + c.width};
        reader->at = place->end;
        return c.byte;
    }
    const char *text = reader->search->text;
    int byte = -1;

    for (*escapes = 0; reader->at > 0;) {
        character_t c = character_before(text, reader->is_encoded ? 0 : reader->at - 1, reader->at);

        if ((byte >= 0 && c.byte != '\\') || (reader->is_encoded && text[reader->at - 1] == '&')) {
            break;
        }
        reader->at -= c.width;
        if (byte < 0) {
            byte = c.byte;
            *place = (span_t){reader->at, reader->at + c.width};
        } else {
            ++*escapes;
        }
    }
    return byte;
}

static int nesting_of(int byte)
{
    return (byte == '{' || byte == '[' || byte == '(') -
           (byte == '}' || byte == ']' || byte == ')');
}

/* Looks at the other members of an object, from `at` to one of its ends. */
static bool has_secret_label(const search_t *search, const member_t *member, size_t at,
                             bool is_forward)
{
    reader_t reader = {search, at, member->is_encoded};
    bool is_in_string = false;

    for (int depth = 0; depth >= 0;) {
        span_t place = {0, 0};
        size_t escapes;
        int byte = move(&reader, &place, &escapes, is_forward);

        if (!take_steps(search, STEPS_PER_CHARACTER * (1 + escapes))) {
            return true;
        }
        if (byte < 0) {
            break;
        }
        if (byte == member->quote && is_quote(byte)) {
            is_in_string ^= escapes % (2 * member->escapes + 2) == member->escapes;
        } else if (!is_in_string) {
            if (depth == 0 && byte == member->sign && labels_a_secret(search, place)) {
                return true;
            }
            depth += is_forward ? nesting_of(byte) : -nesting_of(byte);
        }
    }
    return false;
}

/* @param sign the member's own */
static xp_name_kind_t member_kind(const search_t *search, const member_t *member, span_t sign)
{
    const char *name = search->text + member->name.start;
    size_t length = member->name.end - member->name.start;

    if (xp_is_word(name, length, "value") && (has_secret_label(search, member, sign.start, false) ||
                                              has_secret_label(search, member, sign.end, true))) {
        return XP_NAME_SECRET;
    }
    return xp_name_kind(search->rules, name, length);
}

bool xp_find_member(span_t *found, const search_t *search, size_t from, size_t at, size_t width)
{
    member_t member;

    if (!read_name(&member, search->text, from, at)) {
        return false;
    }
    xp_name_kind_t kind = member_kind(search, &member, (span_t){at, at + width});

    if (kind < XP_NAME_CODE) {
        return false;
    }
    *found = read_member_value(search, &member, at + width);
    return hides(search, kind, *found);
}

bool xp_find_serialized_member(span_t *found, const search_t *search, size_t from, size_t at)
{
    const char *text = search->text;
    size_t value_length = 0;
    size_t end = at + strlen(";s:");
    member_t member;

    if (!xp_starts_with(text + at, search->length - at, ";s:") ||
        !read_name(&member, text, 0, at)) {
        return false;
    }
    /* Keys and values look alike, so the `value` after a label has passed for a secret itself. */
    span_t name = member.name;
    if ((name.start < from && !xp_is_word(text + name.start, name.end - name.start, "value")) ||
        member_kind(search, &member, (span_t){at, at + 1}) < XP_NAME_PERSONAL) {
        return false;
    }
    for (; end < search->length && xp_is_digit(text[end]) && value_length < search->length; end++) {
        value_length = value_length * 10 + (size_t)(text[end] - '0');
    }
    if (!xp_starts_with(text + end, search->length - end, ":\"")) {
        return false;
    }
    found->start = end + 2;
    size_t rest = search->length - found->start;
    found->end = found->start + (value_length < rest ? value_length : rest);
    return found->end > found->start;
}

/* The bytes that spell a bracket at the start of the text: plain, or encoded once or twice. */
static size_t bracket_width(const char *text, size_t length, char bracket)
{
    if (length > 0 && text[0] == bracket) {
        return 1;
    }
    if (xp_percent_byte(text, length) == bracket) {
        return 3;
    }
    return xp_starts_with(text, length, bracket == '[' ? "%255b" : "%255d") ? 5 : 0;
}

size_t xp_pair_value_in(const char *name, size_t length)
{
    const size_t word = strlen("value");

    for (size_t at = 0; at + word <= length; at++) {
        if ((name[at] | 0x20) != 'v' || !xp_starts_with(name + at, word, "value")) {
            continue;
        }
        size_t width = bracket_width(name + at + word, length - at - word, ']');

        if (at == 0 ? length == word || bracket_width(name + word, length - word, '[') > 0
                    : width > 0 && at >= width &&
                          bracket_width(name + at - width, width, '[') == width) {
            return at;
        }
    }
    return length;
}

/* Where `name` or `key` starts, if the name before `end` ends with it or a bracket after it. */
static size_t label_word_before(const char *text, size_t end)
{
    size_t word_end = end;

    for (size_t width = 1; width <= MAX_BRACKET_WIDTH && width <= end; width += 2) {
        if (bracket_width(text + end - width, width, ']') == width) {
            word_end = end - width;
            break;
        }
    }
    for (const char *const *word = label_names; *word; word++) {
        size_t length = strlen(*word);

        if (word_end >= length && xp_starts_with(text + word_end - length, length, *word)) {
            return word_end - length;
        }
    }
    return end;
}

/* Is the field whose sign is `sign` a label that starts with `prefix`, and names a secret? */
static bool field_labels_a_secret(const search_t *search, span_t prefix, span_t sign)
{
    const char *text = search->text;
    size_t length = prefix.end - prefix.start;
    size_t word = label_word_before(text, sign.start);

    if (word == sign.start || word < length ||
        memcmp(text + word - length, text + prefix.start, length) != 0 ||
        name_start(text, 0, sign.start) != word - length) {
        return false;
    }
    search_t near = around_label(search, sign.end);
    reader_t reader = {&near, sign.end, sign.end - sign.start > 1};

    return is_secret_label(search, read_until(&reader, "&\r\n "));
}

/* Looks at the nearest fields on one side of the one whose sign is `sign`. */
static bool has_secret_label_field(const search_t *search, span_t prefix, span_t sign,
                                   bool is_forward)
{
    const char *text = search->text;
    size_t width = sign.end - sign.start;
    size_t at = sign.start;

    for (int seen = 0; seen < NEIGHBOURS;) {
        size_t room = is_forward ? search->length - width - at : at;
        size_t reach = room < *search->steps ? room : *search->steps;
        const char *next = is_forward ? memchr(text + at + 1, text[sign.start], reach)
                                      : memrchr(text + at - reach, text[sign.start], reach);
        size_t distance = next ? (size_t)labs(next - (text + at)) : reach;

        if (!take_steps(search, distance)) {
            return true;
        }
        if (!next) {
            break;
        }
        at = (size_t)(next - text);
        if (width == 1 || memcmp(next, text + sign.start, width) == 0) {
            seen++;
            if (field_labels_a_secret(search, prefix, (span_t){at, at + width})) {
                return true;
            }
        }
    }
    return false;
}

/* Where the next field starts that is spelled so, sign included; else the text's length. */
static size_t next_field(const search_t *search, size_t from, const char *spelling, size_t length)
{
    const char *next = memmem(search->text + from, search->length - from, spelling, length);
    size_t at = next ? (size_t)(next - search->text) : search->length;

    return take_steps(search, 1 + (at - from) / BYTES_PER_STEP) ? at : search->length;
}

/*
 * In `name[]=a&name[]=pwd&value[]=1&value[]=2`, the second value has the second label.
 * @param field the value's name and sign
 * @param word  where `value` stands in that name
 */
static bool has_secret_label_in_list(const search_t *search, span_t field, size_t word)
{
    const char *text = search->text;
    size_t field_length = field.end - field.start;
    size_t rest = word + strlen("value");
    size_t position = 0;

    for (size_t at = 0;
         (at = next_field(search, at, text + field.start, field_length)) < field.start;
         at += field_length) {
        position++;
    }
    for (const char *const *name = label_names; *name; name++) {
        char label[MAX_NAME_LOOKBACK + MAX_BRACKET_WIDTH + 1];
        size_t length =
            (size_t)snprintf(label, sizeof label, "%.*s%s%.*s", (int)(word - field.start),
                             text + field.start, *name, (int)(field.end - rest), text + rest);
        size_t at = next_field(search, 0, label, length);

        for (size_t i = 0; i < position && at < search->length; i++) {
            at = next_field(search, at + length, label, length);
        }
        if (at < search->length) {
            search_t near = around_label(search, at + length);
            reader_t reader = {&near, at + length, text[field.end - 1] != '='};

            if (is_secret_label(search, read_until(&reader, "&\r\n "))) {
                return true;
            }
        }
    }
    return *search->steps == 0;
}

bool xp_is_secret_pair_field(const search_t *search, span_t name, size_t width)
{
    span_t sign = {name.end, name.end + width};
    span_t prefix = {name.start, name.start + xp_pair_value_in(search->text + name.start,
                                                               name.end - name.start)};

    return prefix.end < name.end &&
           (has_secret_label_field(search, prefix, sign, false) ||
            has_secret_label_field(search, prefix, sign, true) ||
            (name.end - prefix.end > strlen("value]") &&
             has_secret_label_in_list(search, (span_t){name.start, sign.end}, prefix.end)));
}

bool xp_find_element(span_t *found, const search_t *search, size_t from, size_t at)
{
    const char *text = search->text;
    size_t start = name_start(text, from, at);
    /* The name may have a namespace, as in <wsse:Password>. */
    size_t tag = start > from && text[start - 1] == ':' ? name_start(text, from, start - 1) : start;

    if (start == at || tag == from || text[tag - 1] != '<') {
        return false;
    }
    /* XML-RPC's parameters have no names, and a password is usually among them. */
    bool is_call = xp_is_word(text + start, at - start, "params");
    const char *end_tag = is_call ? "</params" : "</";

    if (!is_call && !xp_redact_is_secret_name(search->rules, text + start, at - start)) {
        return false;
    }
    const char *closing = memmem(text + at, search->length - at, end_tag, strlen(end_tag));
    *found = (span_t){at + 1, closing ? (size_t)(closing - text) : search->length};
    return found->end > found->start;
}

bool xp_find_header_line(span_t *found, const search_t *search, size_t at)
{
    static const char name[] = "authorization: ";
    const size_t colon = sizeof name - 3;
    reader_t reader = {search, at + 2, false};

    if (at < colon ||
        !xp_starts_with(search->text + at - colon, search->length - at + colon, name)) {
        return false;
    }
    *found = read_until(&reader, "\r\n");
    return found->end > found->start;
}
