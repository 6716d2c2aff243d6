/* SPDX-License-Identifier: Apache-2.0 */
/* Finds secrets in structured text: JSON, also inside a URL or a string, PHP's dumps and XML. */

#include <string.h>

#include "engine/trace/redact_search.h"

#define MAX_PADDING 8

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

bool xp_find_member(span_t *found, const search_t *search, size_t from, size_t at, size_t width)
{
    const char *text = search->text;
    bool is_dump = text[at] == '=';
    character_t closing = character_before(text, from, at);
    size_t end = at;

    for (int i = 0; i < MAX_PADDING && is_padding(closing.byte); i++) {
        end -= closing.width;
        closing = character_before(text, from, end);
    }
    if (!is_quote(closing.byte) && !(is_dump && closing.byte == ']')) {
        return false;
    }
    end -= closing.width;
    for (character_t c; (c = character_before(text, from, end)).byte == '\\';) {
        end -= c.width;
    }
    size_t start = name_start(text, from, end);
    if (start == end || !xp_redact_is_secret_name(search->rules, text + start, end - start)) {
        return false;
    }
    reader_t reader = {search, at + width, !is_dump && (closing.width > 1 || width > 1)};
    *found = read_value(&reader, is_dump ? "\n" : ",}] ");
    return found->end > found->start;
}

bool xp_find_element(span_t *found, const search_t *search, size_t from, size_t at)
{
    const char *text = search->text;
    size_t start = name_start(text, from, at);
    /* The name may have a namespace, as in <wsse:Password>. */
    size_t tag = start > from && text[start - 1] == ':' ? name_start(text, from, start - 1) : start;

    if (start == at || tag == from || text[tag - 1] != '<' ||
        !xp_redact_is_secret_name(search->rules, text + start, at - start)) {
        return false;
    }
    const char *closing = memmem(text + at, search->length - at, "</", 2);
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
