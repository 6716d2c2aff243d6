/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/tokenizer.h"

#include <apr_lib.h>

/** The next character that is not a space, or NUL at the end. */
static char peek(xp_tokenizer_t *tokenizer)
{
    if (tokenizer->at < tokenizer->end && (unsigned char)*tokenizer->at > ' ') {
        return *tokenizer->at;
    }
    xp_tokenize_spaces(tokenizer);
    return tokenizer->at < tokenizer->end ? *tokenizer->at : '\0';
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

/**
 * Write the character of one or two \u escapes as UTF-8. Half of a surrogate pair gives bytes
 * that are not valid UTF-8, which names then spell out.
 * @param next the following unit, or -1
 * @return how many units were used
 */
static int put_character(char **out, int32_t unit, int32_t next)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int32_t code = unit;
    int used = 1;

    if (unit >= 0xD800 && unit <= 0xDBFF && next >= 0xDC00 && next <= 0xDFFF) {
        code = 0x10000 + ((unit - 0xD800) << 10) + (next - 0xDC00);
        used = 2;
    }
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*out)++ = (char)(leads[trailing] | code >> (6 * trailing));
    while (trailing-- > 0) {
        *(*out)++ = (char)(0x80 | ((code >> (6 * trailing)) & 0x3F));
    }
    return used;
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
    return at + 6 * put_character(out, unit, escaped_unit(at + 6, end));
}

static bool unescape_all(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    const char *at = value->text;
    const char *end = at + value->length;
    char *decoded = apr_palloc(tokenizer->pool, value->length);
    char *out = decoded;

    while (at < end) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        size_t plain = (size_t)((escape ? escape : end) - at);

        memcpy(out, at, plain);
        out += plain;
        at = escape ? unescape(&out, escape, end) : end;
        if (!at) {
            tokenizer->at = escape;
            return xp_tokenize_fail(tokenizer, XP_TOKENIZE_MALFORMED,
                                    "a string has an invalid escape");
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

static bool take_string(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    const char *text = tokenizer->at + 1;
    const char *quote = closing_quote(text, tokenizer->end);

    if (!quote) {
        tokenizer->at = tokenizer->end;
        return xp_tokenize_unexpected(tokenizer, NULL);
    }
    value->kind = XP_TOKEN_STRING;
    value->text = text;
    value->length = (size_t)(quote - text);
    tokenizer->at = quote + 1;
    return !memchr(text, '\\', value->length) || unescape_all(value, tokenizer);
}

static bool is_word_character(char character)
{
    char letter = (char)(character | 0x20);

    return (character >= '0' && character <= '9') || (letter >= 'a' && letter <= 'z') ||
           character == '-' || character == '+' || character == '.';
}

/** A literal or a number. A number's form is checked by whoever needs its value. */
static bool take_word(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    const char *at = tokenizer->at;

    while (at < tokenizer->end && is_word_character(*at)) {
        at++;
    }
    value->text = tokenizer->at;
    value->length = (size_t)(at - tokenizer->at);
    if (at == tokenizer->end) {
        /* No document is a bare word, so something must follow. */
        tokenizer->at = at;
        return xp_tokenize_unexpected(tokenizer, NULL);
    }
    if (value->text[0] == '-' || apr_isdigit(value->text[0]) || xp_token_is(value, "NaN") ||
        xp_token_is(value, "Infinity")) {
        value->kind = XP_TOKEN_NUMBER;
    } else if (xp_token_is(value, "true") || xp_token_is(value, "false")) {
        value->kind = XP_TOKEN_BOOLEAN;
    } else if (xp_token_is(value, "null")) {
        value->kind = XP_TOKEN_NULL;
        value->length = 0;
    } else {
        return xp_tokenize_unexpected(tokenizer, "a JSON value was expected");
    }
    tokenizer->at = at;
    return true;
}

bool xp_tokenize_json_value(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    char first = peek(tokenizer);

    value->start = tokenizer->at;
    if (first == '{' || first == '[') {
        value->kind = XP_TOKEN_ARRAY;
        value->closer = first == '{' ? '}' : ']';
        tokenizer->at++;
        return true;
    }
    return first == '"' ? take_string(value, tokenizer) : take_word(value, tokenizer);
}

static bool expect(xp_tokenizer_t *tokenizer, char character, const char *cause)
{
    if (peek(tokenizer) != character) {
        return xp_tokenize_unexpected(tokenizer, cause);
    }
    tokenizer->at++;
    return true;
}

bool xp_tokenize_json_key(xp_token_t *key, xp_token_t *array, xp_tokenizer_t *tokenizer)
{
    if (array->taken > 0 && peek(tokenizer) != array->closer &&
        !expect(tokenizer, ',', "a comma or a closing bracket was expected")) {
        return false;
    }
    /* Deleting the last entry by hand leaves a comma before this. */
    if (peek(tokenizer) == array->closer) {
        tokenizer->at++;
        return false;
    }
    if (array->closer == ']') {
        *key = (xp_token_t){.kind = XP_TOKEN_NUMBER, .start = tokenizer->at, .text = ""};
        return true;
    }
    if (peek(tokenizer) != '"') {
        return xp_tokenize_unexpected(tokenizer, "a key in double quotes was expected");
    }
    key->start = tokenizer->at;
    return take_string(key, tokenizer) && expect(tokenizer, ':', "a colon was expected");
}
