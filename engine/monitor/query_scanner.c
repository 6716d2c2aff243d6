/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/query_scanner.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <apr_cstr.h>

#include "engine/base/ascii.h"
#include "engine/base/number.h"
#include "engine/base/text.h"

#define QUOTED_TOKEN_MAX 32

static bool starts_word(char c)
{
    return xp_is_letter(c) || c == '_' || (c & 0x80) != 0;
}

static bool continues_word(char c)
{
    return starts_word(c) || xp_is_digit(c);
}

bool xp_scanner_fail(xp_query_scanner_t *scanner, const char *where, const char *format, ...)
{
    char cause[512];
    size_t column = 1 + xp_utf8_count(scanner->text, (size_t)(where - scanner->text));
    va_list arguments;

    if (scanner->failed) {
        return false;
    }
    scanner->failed = true;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    xp_problem_set(scanner->problem, column, "At column %zu: %s.", column, cause);
    return false;
}

bool xp_scanner_expected(xp_query_scanner_t *scanner, const char *what)
{
    const char *token = xp_scanner_peek(scanner);
    int length = 1;

    if (*token == '\0') {
        return xp_scanner_fail(scanner, token, "expected %s, but the query ends", what);
    }
    if (continues_word(*token) || *token == '$') {
        while (xp_utf8_is_continuation(token[length]) ||
               (length < QUOTED_TOKEN_MAX && continues_word(token[length]))) {
            length++;
        }
    }
    return xp_scanner_fail(scanner, token, "expected %s, found '%.*s'", what, length, token);
}

const char *xp_scanner_peek(xp_query_scanner_t *scanner)
{
    scanner->at += strspn(scanner->at, " \t\r\n");
    return scanner->at;
}

bool xp_scanner_accept(xp_query_scanner_t *scanner, const char *token)
{
    const char *next = xp_scanner_peek(scanner);
    size_t length = strlen(token);

    if (apr_cstr_casecmpn(next, token, length) != 0 ||
        (starts_word(*token) && continues_word(next[length]))) {
        return false;
    }
    scanner->at += length;
    return true;
}

bool xp_scanner_require(xp_query_scanner_t *scanner, const char *token)
{
    char what[QUOTED_TOKEN_MAX];

    if (xp_scanner_accept(scanner, token)) {
        return true;
    }
    (void)snprintf(what, sizeof(what), "'%s'", token);
    return xp_scanner_expected(scanner, what);
}

xp_word_t xp_scanner_word(xp_query_scanner_t *scanner)
{
    xp_word_t word = {scanner->at, 0};

    if (starts_word(*scanner->at)) {
        while (continues_word(*scanner->at)) {
            scanner->at++;
        }
    }
    word.length = (size_t)(scanner->at - word.start);
    return word;
}

static int hex_digit(char c)
{
    if (xp_is_digit(c)) {
        return c - '0';
    }
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* As in PHP, a backslash that starts no escape stands for itself: "\d+" and "App\Conn" work. */
static char take_escape(xp_query_scanner_t *scanner)
{
    static const char names[] = "nrt\\\"$";
    static const char meanings[] = "\n\r\t\\\"$";
    const char *at = scanner->at;
    const char *name = *at != '\0' ? strchr(names, *at) : NULL;

    if (name != NULL) {
        scanner->at++;
        return meanings[name - names];
    }
    if (at[0] == 'x' && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0) {
        scanner->at += 3;
        return (char)(hex_digit(at[1]) * 16 + hex_digit(at[2]));
    }
    return '\\';
}

static bool take_string(xp_value_t *value, xp_query_scanner_t *scanner)
{
    const char *opening = scanner->at++;
    char *bytes = scanner->program->strings + scanner->program->strings_length;
    size_t length = 0;

    while (*scanner->at != *opening) {
        char c = *scanner->at;

        if (c == '\0') {
            return xp_scanner_fail(scanner, opening, "expected a closing %c for this string",
                                   *opening);
        }
        scanner->at++;
        if (c == '\\' && *opening == '"') {
            c = take_escape(scanner);
        }
        bytes[length++] = c;
    }
    scanner->at++;
    scanner->program->strings_length += length;
    *value = xp_value_string(bytes, length);
    return true;
}

static bool take_float(xp_value_t *value, xp_query_scanner_t *scanner)
{
    *value = (xp_value_t){.type = XP_VALUE_FLOAT};
    const char *end =
        xp_number_read(&value->real, scanner->at, XP_NUMBER_SIGN | XP_NUMBER_EXPONENT);

    if (!end) {
        return xp_scanner_fail(scanner, scanner->at, "expected a decimal number");
    }
    if (!isfinite(value->real)) {
        return xp_scanner_fail(scanner, scanner->at, "expected a number that fits in a float");
    }
    scanner->at = end;
    return true;
}

static bool take_number(xp_value_t *value, xp_query_scanner_t *scanner)
{
    const char *start = scanner->at;
    char *end;

    errno = 0;
    *value = xp_value_integer(strtoll(start, &end, 10));
    if ((end[0] == '.' && xp_is_digit(end[1])) || end[0] == 'e' || end[0] == 'E') {
        if (!take_float(value, scanner)) {
            return false;
        }
    } else if (errno == ERANGE) {
        return xp_scanner_fail(scanner, start, "expected an integer that fits in 64 bits");
    } else {
        scanner->at = end;
    }
    if (continues_word(*scanner->at)) {
        return xp_scanner_fail(scanner, start, "expected a decimal number");
    }
    return true;
}

static bool at_number(const char *at)
{
    return xp_is_digit(at[0]) || (at[0] == '-' && xp_is_digit(at[1]));
}

static bool take_constant(xp_value_t *value, xp_query_scanner_t *scanner)
{
    if (xp_scanner_accept(scanner, "true")) {
        *value = (xp_value_t){.type = XP_VALUE_BOOL, .boolean = true};
    } else if (xp_scanner_accept(scanner, "false")) {
        *value = (xp_value_t){.type = XP_VALUE_BOOL, .boolean = false};
    } else if (xp_scanner_accept(scanner, "null")) {
        *value = (xp_value_t){.type = XP_VALUE_NULL};
    } else {
        return false;
    }
    return true;
}

bool xp_scanner_at_literal(xp_query_scanner_t *scanner)
{
    const char *next = xp_scanner_peek(scanner);
    xp_value_t unused;
    bool found =
        *next == '"' || *next == '\'' || at_number(next) || take_constant(&unused, scanner);

    scanner->at = next;
    return found;
}

bool xp_scanner_literal(xp_value_t *value, xp_query_scanner_t *scanner)
{
    const char *next = xp_scanner_peek(scanner);

    if (*next == '"' || *next == '\'') {
        return take_string(value, scanner);
    }
    if (at_number(next)) {
        return take_number(value, scanner);
    }
    return take_constant(value, scanner) ||
           xp_scanner_expected(scanner, "a number or a quoted string");
}

bool xp_scanner_integer(int32_t *number, xp_query_scanner_t *scanner, const char *what, int min,
                        int max)
{
    const char *start = xp_scanner_peek(scanner);
    xp_value_t value;

    if (!at_number(start) || !take_number(&value, scanner) || value.type != XP_VALUE_INT ||
        value.integer < min || value.integer > max) {
        return xp_scanner_fail(scanner, start, "expected %s from %d to %d", what, min, max);
    }
    *number = (int32_t)value.integer;
    return true;
}

xp_value_t xp_scanner_keep(xp_query_scanner_t *scanner, xp_word_t word)
{
    char *bytes = scanner->program->strings + scanner->program->strings_length;

    memcpy(bytes, word.start, word.length);
    scanner->program->strings_length += word.length;
    return xp_value_string(bytes, word.length);
}

xp_node_t *xp_scanner_node(xp_query_scanner_t *scanner, xp_node_kind_t kind, const xp_node_t *left,
                           const xp_node_t *right)
{
    xp_program_t *program = scanner->program;
    xp_node_t *node;

    if (scanner->failed) {
        return NULL;
    }
    if (program->node_count == XP_PROGRAM_NODES_MAX) {
        xp_scanner_fail(scanner, scanner->at, "a query may hold at most %d terms and operators",
                        XP_PROGRAM_NODES_MAX);
        return NULL;
    }
    node = &program->nodes[program->node_count++];
    *node = (xp_node_t){.kind = kind, .left = left, .right = right};
    return node;
}

int xp_scanner_parameter(const xp_query_scanner_t *scanner, xp_word_t name)
{
    for (size_t i = 0; i < scanner->parameter_count; i++) {
        xp_word_t known = scanner->parameters[i];

        if (known.length == name.length && memcmp(known.start, name.start, name.length) == 0) {
            return (int)i;
        }
    }
    return -1;
}
