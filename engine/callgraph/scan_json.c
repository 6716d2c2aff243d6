/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/scanner.h"

#include <apr_lib.h>

#include "engine/callgraph/unicode.h"

/** The next character that is not a space, or NUL at the end. */
static char peek(xp_scanner_t *scanner)
{
    if (scanner->at < scanner->end && (unsigned char)*scanner->at > ' ') {
        return *scanner->at;
    }
    xp_scan_spaces(scanner);
    return scanner->at < scanner->end ? *scanner->at : '\0';
}

/** The UTF-16 unit of a \uXXXX escape, or -1 if there is none. */
static int32_t escaped_unit(const char *at, const char *end)
{
    int32_t unit = 0;

    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') {
        return -1;
    }
    for (int i = 2; i < 6; i++) {
        if (!apr_isxdigit(at[i])) {
            return -1;
        }
        unit = unit * 16 + (apr_isdigit(at[i]) ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return unit;
}

/** Decode one escape. @return what follows it, or NULL if it is invalid */
static const char *unescape(char **out, const char *at, const char *end)
{
    static const char letters[] = {'\\', '/', '"', 'n', 't', 'r', 'b', 'f'};
    static const char meanings[] = "\\/\"\n\t\r\b\f";

    for (size_t i = 0; i < sizeof letters; i++) {
        if (at[1] == letters[i]) {
            *(*out)++ = meanings[i];
            return at + 2;
        }
    }
    int32_t unit = escaped_unit(at, end);
    if (unit < 0) {
        return NULL;
    }
    return at + 6 * xp_utf16_put(out, unit, escaped_unit(at + 6, end));
}

static bool decode(xp_token_t *value, xp_scanner_t *scanner)
{
    const char *at = value->text;
    const char *end = at + value->length;
    char *decoded = apr_palloc(scanner->pool, value->length);
    char *out = decoded;

    while (at < end) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        size_t plain = (size_t)((escape ? escape : end) - at);

        memcpy(out, at, plain);
        out += plain;
        at = escape ? unescape(&out, escape, end) : end;
        if (!at) {
            scanner->at = escape;
            return xp_scan_fail(scanner, XP_SCAN_MALFORMED, "a string has an invalid escape");
        }
    }
    value->text = decoded;
    value->length = (size_t)(out - decoded);
    return true;
}

static const char *closing_quote(const char *text, const char *end)
{
    for (const char *at = text; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *before = at;

        while (before > text && before[-1] == '\\') {
            before--;
        }
        if ((at - before) % 2 == 0) {
            return at;
        }
    }
    return NULL;
}

static bool scan_string(xp_token_t *value, xp_scanner_t *scanner)
{
    const char *text = scanner->at + 1;
    const char *quote = closing_quote(text, scanner->end);

    if (!quote) {
        scanner->at = scanner->end;
        return xp_scan_unexpected(scanner, NULL);
    }
    value->kind = XP_TOKEN_STRING;
    value->text = text;
    value->length = (size_t)(quote - text);
    scanner->at = quote + 1;
    return !memchr(text, '\\', value->length) || decode(value, scanner);
}

static bool is_word_character(char character)
{
    char letter = (char)(character | 0x20);

    return (character >= '0' && character <= '9') || (letter >= 'a' && letter <= 'z') ||
           character == '-' || character == '+' || character == '.';
}

/** A literal or a number. A number's form is checked by whoever needs its value. */
static bool scan_word(xp_token_t *value, xp_scanner_t *scanner)
{
    const char *at = scanner->at;

    while (at < scanner->end && is_word_character(*at)) {
        at++;
    }
    value->text = scanner->at;
    value->length = (size_t)(at - scanner->at);
    if (at == scanner->end) {
        /* No document is a bare word, so something must follow. */
        scanner->at = at;
        return xp_scan_unexpected(scanner, NULL);
    }
    if (value->text[0] == '-' || apr_isdigit(value->text[0])) {
        value->kind = XP_TOKEN_NUMBER;
    } else if (xp_token_is(value, "true") || xp_token_is(value, "false")) {
        value->kind = XP_TOKEN_BOOLEAN;
    } else if (xp_token_is(value, "null")) {
        value->kind = XP_TOKEN_NULL;
        value->length = 0;
    } else {
        return xp_scan_unexpected(scanner, "a JSON value was expected");
    }
    scanner->at = at;
    return true;
}

bool xp_scan_json_value(xp_token_t *value, xp_scanner_t *scanner)
{
    char first = peek(scanner);

    value->start = scanner->at;
    if (first == '{' || first == '[') {
        value->kind = XP_TOKEN_ARRAY;
        value->closer = first == '{' ? '}' : ']';
        scanner->at++;
        return true;
    }
    return first == '"' ? scan_string(value, scanner) : scan_word(value, scanner);
}

static bool expect(xp_scanner_t *scanner, char character, const char *cause)
{
    if (peek(scanner) != character) {
        return xp_scan_unexpected(scanner, cause);
    }
    scanner->at++;
    return true;
}

bool xp_scan_json_key(xp_token_t *key, xp_token_t *array, xp_scanner_t *scanner)
{
    if (peek(scanner) == array->closer) {
        scanner->at++;
        return false;
    }
    if (array->taken > 0 && !expect(scanner, ',', "a comma or a closing bracket was expected")) {
        return false;
    }
    if (array->closer == ']') {
        *key = (xp_token_t){.kind = XP_TOKEN_NUMBER, .start = scanner->at, .text = ""};
        return true;
    }
    if (peek(scanner) != '"') {
        return xp_scan_unexpected(scanner, "a key in double quotes was expected");
    }
    key->start = scanner->at;
    return scan_string(key, scanner) && expect(scanner, ':', "a colon was expected");
}
