/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/decoder.h"

/* More digits than any length that fits in memory. */
#define MAX_SIZE_DIGITS 12

static bool expect(xp_decoder_t *decoder, char character)
{
    if (decoder->at == decoder->end || *decoder->at != character) {
        return xp_decode_unexpected(decoder, "this is not valid serialized PHP");
    }
    decoder->at++;
    return true;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/** ":123:" and the character that opens what it measures. */
static bool decode_size(uint64_t *size, xp_decoder_t *decoder, char opener)
{
    if (!expect(decoder, ':')) {
        return false;
    }
    const char *first = decoder->at;
    const char *at = first;
    uint64_t number = 0;
    while (at < decoder->end && is_digit(*at) && at - first < MAX_SIZE_DIGITS) {
        number = number * 10 + (uint64_t)(*at++ - '0');
    }
    *size = number;
    decoder->at = at;
    if (at == first) {
        return xp_decode_unexpected(decoder, "a length was expected");
    }
    return expect(decoder, ':') && expect(decoder, opener);
}

static bool decode_string(xp_token_t *value, xp_decoder_t *decoder)
{
    uint64_t length;

    if (!decode_size(&length, decoder, '"')) {
        return false;
    }
    if (length + 2 > (uint64_t)(decoder->end - decoder->at)) {
        decoder->at = decoder->end;
        return xp_decode_unexpected(decoder, NULL);
    }
    if (memcmp(decoder->at + length, "\";", 2) != 0) {
        decoder->at = value->start;
        return xp_decode_fail(decoder, XP_DECODE_MALFORMED,
                              "a string is not as long as it claims; was the file edited or its "
                              "encoding changed?");
    }
    value->kind = XP_TOKEN_STRING;
    value->text = decoder->at;
    value->length = length;
    decoder->at += length + 2;
    return true;
}

static bool decode_number(xp_token_t *value, xp_decoder_t *decoder)
{
    if (!expect(decoder, ':')) {
        return false;
    }
    value->kind = XP_TOKEN_NUMBER;
    value->text = decoder->at;
    while (decoder->at < decoder->end && *decoder->at &&
           (is_digit(*decoder->at) || strchr("+-.eEINFA", *decoder->at))) {
        decoder->at++;
    }
    value->length = (size_t)(decoder->at - value->text);
    return value->length > 0 ? expect(decoder, ';')
                             : xp_decode_unexpected(decoder, "a number was expected");
}

static bool decode_boolean(xp_token_t *value, xp_decoder_t *decoder)
{
    if (!decode_number(value, decoder)) {
        return false;
    }
    value->kind = XP_TOKEN_BOOLEAN;
    value->text = xp_token_is(value, "0") ? "false" : "true";
    value->length = strlen(value->text);
    return true;
}

bool xp_decode_serialized_value(xp_token_t *value, xp_decoder_t *decoder)
{
    if (decoder->at == decoder->end) {
        return xp_decode_unexpected(decoder, NULL);
    }
    switch (*decoder->at++) {
    case 's':
        return decode_string(value, decoder);
    case 'i':
    case 'd':
        return decode_number(value, decoder);
    case 'a':
        value->kind = XP_TOKEN_ARRAY;
        return decode_size(&value->count, decoder, '{');
    case 'b':
        return decode_boolean(value, decoder);
    case 'N':
        value->kind = XP_TOKEN_NULL;
        return expect(decoder, ';');
    case 'O':
    case 'C':
    case 'E':
        decoder->at--;
        return xp_decode_unexpected(decoder, "serialized objects are not accepted");
    case 'r':
    case 'R':
        decoder->at--;
        return xp_decode_unexpected(decoder, "serialized references are not accepted");
    default:
        decoder->at--;
        return xp_decode_unexpected(decoder, "a serialized value was expected");
    }
}

bool xp_decode_serialized_key(xp_token_t *key, xp_token_t *array, xp_decoder_t *decoder)
{
    char next = decoder->at < decoder->end ? *decoder->at : '\0';

    if (array->taken == array->count) {
        if (next != '}') {
            return xp_decode_unexpected(decoder, "an array has more entries than it claims");
        }
        decoder->at++;
        return false;
    }
    if (next != 's' && next != 'i') {
        return xp_decode_unexpected(decoder, next == '}'
                                                 ? "an array has fewer entries than it claims"
                                                 : "an array key was expected");
    }
    return xp_decode_serialized_value(key, decoder);
}
