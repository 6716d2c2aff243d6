/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/tokenizer.h"

/* More digits than any length that fits in memory. */
#define MAX_SIZE_DIGITS 12

static bool expect(xp_tokenizer_t *tokenizer, char character)
{
    if (tokenizer->at == tokenizer->end || *tokenizer->at != character) {
        return xp_tokenize_unexpected(tokenizer, "this is not valid serialized PHP");
    }
    tokenizer->at++;
    return true;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/** ":123:" and the character that opens what it measures. */
static bool take_size(uint64_t *size, xp_tokenizer_t *tokenizer, char opener)
{
    if (!expect(tokenizer, ':')) {
        return false;
    }
    const char *first = tokenizer->at;
    const char *at = first;
    uint64_t number = 0;
    while (at < tokenizer->end && is_digit(*at) && at - first < MAX_SIZE_DIGITS) {
        number = number * 10 + (uint64_t)(*at++ - '0');
    }
    *size = number;
    tokenizer->at = at;
    if (at == first) {
        return xp_tokenize_unexpected(tokenizer, "a length was expected");
    }
    return expect(tokenizer, ':') && expect(tokenizer, opener);
}

static bool take_string(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    uint64_t length;

    if (!take_size(&length, tokenizer, '"')) {
        return false;
    }
    if (length + 2 > (uint64_t)(tokenizer->end - tokenizer->at)) {
        tokenizer->at = tokenizer->end;
        return xp_tokenize_unexpected(tokenizer, NULL);
    }
    if (memcmp(tokenizer->at + length, "\";", 2) != 0) {
        tokenizer->at = value->start;
        return xp_tokenize_fail(tokenizer, XP_TOKENIZE_MALFORMED,
                                "a string is not as long as it claims; was the file edited or its "
                                "encoding changed?");
    }
    value->kind = XP_TOKEN_STRING;
    value->text = tokenizer->at;
    value->length = length;
    tokenizer->at += length + 2;
    return true;
}

static bool take_number(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    if (!expect(tokenizer, ':')) {
        return false;
    }
    value->kind = XP_TOKEN_NUMBER;
    value->text = tokenizer->at;
    while (tokenizer->at < tokenizer->end && *tokenizer->at &&
           (is_digit(*tokenizer->at) || strchr("+-.eEINFA", *tokenizer->at))) {
        tokenizer->at++;
    }
    value->length = (size_t)(tokenizer->at - value->text);
    return value->length > 0 ? expect(tokenizer, ';')
                             : xp_tokenize_unexpected(tokenizer, "a number was expected");
}

static bool take_boolean(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    if (!take_number(value, tokenizer)) {
        return false;
    }
    value->kind = XP_TOKEN_BOOLEAN;
    value->text = xp_token_is(value, "0") ? "false" : "true";
    value->length = strlen(value->text);
    return true;
}

bool xp_tokenize_serialized_value(xp_token_t *value, xp_tokenizer_t *tokenizer)
{
    if (tokenizer->at == tokenizer->end) {
        return xp_tokenize_unexpected(tokenizer, NULL);
    }
    switch (*tokenizer->at++) {
    case 's':
        return take_string(value, tokenizer);
    case 'i':
    case 'd':
        return take_number(value, tokenizer);
    case 'a':
        value->kind = XP_TOKEN_ARRAY;
        return take_size(&value->count, tokenizer, '{');
    case 'b':
        return take_boolean(value, tokenizer);
    case 'N':
        value->kind = XP_TOKEN_NULL;
        return expect(tokenizer, ';');
    case 'O':
    case 'C':
    case 'E':
        tokenizer->at--;
        return xp_tokenize_unexpected(tokenizer, "serialized objects are not accepted");
    case 'r':
    case 'R':
        tokenizer->at--;
        return xp_tokenize_unexpected(tokenizer, "serialized references are not accepted");
    default:
        tokenizer->at--;
        return xp_tokenize_unexpected(tokenizer, "a serialized value was expected");
    }
}

bool xp_tokenize_serialized_key(xp_token_t *key, xp_token_t *array, xp_tokenizer_t *tokenizer)
{
    char next = tokenizer->at < tokenizer->end ? *tokenizer->at : '\0';

    if (array->taken == array->count) {
        if (next != '}') {
            return xp_tokenize_unexpected(tokenizer, "an array has more entries than it claims");
        }
        tokenizer->at++;
        return false;
    }
    if (next != 's' && next != 'i') {
        return xp_tokenize_unexpected(tokenizer, next == '}'
                                                     ? "an array has fewer entries than it claims"
                                                     : "an array key was expected");
    }
    return xp_tokenize_serialized_value(key, tokenizer);
}
