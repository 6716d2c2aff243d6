/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/scanner.h"

/* More digits than any length that fits in memory. */
#define MAX_SIZE_DIGITS 12

static bool expect(xp_scanner_t *scanner, char character)
{
    if (scanner->at == scanner->end || *scanner->at != character) {
        return xp_scan_unexpected(scanner, "this is not valid serialized PHP");
    }
    scanner->at++;
    return true;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/** ":123:" and the character that opens what it measures. */
static bool scan_size(uint64_t *size, xp_scanner_t *scanner, char opener)
{
    if (!expect(scanner, ':')) {
        return false;
    }
    const char *first = scanner->at;
    const char *at = first;
    uint64_t number = 0;
    while (at < scanner->end && is_digit(*at) && at - first < MAX_SIZE_DIGITS) {
        number = number * 10 + (uint64_t)(*at++ - '0');
    }
    *size = number;
    scanner->at = at;
    if (at == first) {
        return xp_scan_unexpected(scanner, "a length was expected");
    }
    return expect(scanner, ':') && expect(scanner, opener);
}

static bool scan_string(xp_token_t *value, xp_scanner_t *scanner)
{
    uint64_t length;

    if (!scan_size(&length, scanner, '"')) {
        return false;
    }
    if (length + 2 > (uint64_t)(scanner->end - scanner->at)) {
        scanner->at = scanner->end;
        return xp_scan_unexpected(scanner, NULL);
    }
    if (memcmp(scanner->at + length, "\";", 2) != 0) {
        scanner->at = value->start;
        return xp_scan_fail(scanner, XP_SCAN_MALFORMED,
                            "a string is not as long as it claims; was the file edited or its "
                            "encoding changed?");
    }
    value->kind = XP_TOKEN_STRING;
    value->text = scanner->at;
    value->length = length;
    scanner->at += length + 2;
    return true;
}

static bool scan_number(xp_token_t *value, xp_scanner_t *scanner)
{
    if (!expect(scanner, ':')) {
        return false;
    }
    value->kind = XP_TOKEN_NUMBER;
    value->text = scanner->at;
    while (scanner->at < scanner->end && *scanner->at &&
           (is_digit(*scanner->at) || strchr("+-.eEINFA", *scanner->at))) {
        scanner->at++;
    }
    value->length = (size_t)(scanner->at - value->text);
    return value->length > 0 ? expect(scanner, ';')
                             : xp_scan_unexpected(scanner, "a number was expected");
}

static bool scan_boolean(xp_token_t *value, xp_scanner_t *scanner)
{
    if (!scan_number(value, scanner)) {
        return false;
    }
    value->kind = XP_TOKEN_BOOLEAN;
    value->text = xp_token_is(value, "0") ? "false" : "true";
    value->length = strlen(value->text);
    return true;
}

bool xp_scan_serialized_value(xp_token_t *value, xp_scanner_t *scanner)
{
    if (scanner->at == scanner->end) {
        return xp_scan_unexpected(scanner, NULL);
    }
    switch (*scanner->at++) {
    case 's':
        return scan_string(value, scanner);
    case 'i':
    case 'd':
        return scan_number(value, scanner);
    case 'a':
        value->kind = XP_TOKEN_ARRAY;
        return scan_size(&value->count, scanner, '{');
    case 'b':
        return scan_boolean(value, scanner);
    case 'N':
        value->kind = XP_TOKEN_NULL;
        return expect(scanner, ';');
    case 'O':
    case 'C':
    case 'E':
        scanner->at--;
        return xp_scan_unexpected(scanner, "serialized objects are not accepted");
    case 'r':
    case 'R':
        scanner->at--;
        return xp_scan_unexpected(scanner, "serialized references are not accepted");
    default:
        scanner->at--;
        return xp_scan_unexpected(scanner, "a serialized value was expected");
    }
}

bool xp_scan_serialized_key(xp_token_t *key, xp_token_t *array, xp_scanner_t *scanner)
{
    char next = scanner->at < scanner->end ? *scanner->at : '\0';

    if (array->taken == array->count) {
        if (next != '}') {
            return xp_scan_unexpected(scanner, "an array has more entries than it claims");
        }
        scanner->at++;
        return false;
    }
    if (next != 's' && next != 'i') {
        return xp_scan_unexpected(scanner, next == '}' ? "an array has fewer entries than it claims"
                                                       : "an array key was expected");
    }
    return xp_scan_serialized_value(key, scanner);
}
