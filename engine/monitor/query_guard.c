/* SPDX-License-Identifier: Apache-2.0 */

/* Parses guards and terms. */

#include <stdio.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/monitor/query_scanner.h"
#include "engine/monitor/request_fields.h"

#define SHOWN_NAME_MAX 40

typedef struct {
    const char *token;
    xp_node_kind_t kind;
} spelling_t;

/* `<=` must come before `<`, and so on: the first that matches is taken. */
static const spelling_t comparisons[] = {
    {"===", XP_NODE_EQUAL},
    {"==", XP_NODE_EQUAL},
    {"!==", XP_NODE_NOT_EQUAL},
    {"!=", XP_NODE_NOT_EQUAL},
    {"<=", XP_NODE_LESS_EQUAL},
    {"<", XP_NODE_LESS},
    {">=", XP_NODE_GREATER_EQUAL},
    {">", XP_NODE_GREATER},
    {"contains", XP_NODE_CONTAINS},
    {"starts_with", XP_NODE_STARTS_WITH},
    {"ends_with", XP_NODE_ENDS_WITH},
    {"matches", XP_NODE_MATCHES},
    {NULL, XP_NODE_NEVER},
};

static const spelling_t functions[] = {
    {"strlen", XP_NODE_STRLEN},
    {"count", XP_NODE_COUNT},
    {"type", XP_NODE_TYPE},
    {NULL, XP_NODE_NEVER},
};

static const spelling_t *accept_one_of(xp_query_scanner_t *scanner, const spelling_t *spellings)
{
    for (; spellings->token != NULL; spellings++) {
        if (xp_scanner_accept(scanner, spellings->token)) {
            return spellings;
        }
    }
    return NULL;
}

static bool word_is(xp_word_t word, const char *name)
{
    return word.length == strlen(name) && memcmp(word.start, name, word.length) == 0;
}

static int shown_length(xp_word_t word)
{
    return (int)(word.length > SHOWN_NAME_MAX ? xp_utf8_floor(word.start, SHOWN_NAME_MAX)
                                              : word.length);
}

static const xp_node_t *parse_nested(xp_query_scanner_t *scanner,
                                     const xp_node_t *(*parse)(xp_query_scanner_t *))
{
    const xp_node_t *node;

    if (scanner->depth == XP_PROGRAM_DEPTH_MAX) {
        xp_scanner_fail(scanner, scanner->at, "a guard may nest at most %d deep",
                        XP_PROGRAM_DEPTH_MAX);
        return NULL;
    }
    scanner->depth++;
    node = parse(scanner);
    scanner->depth--;
    return node;
}

static const xp_node_t *value_node(xp_query_scanner_t *scanner, xp_node_kind_t kind,
                                   const xp_node_t *left, xp_value_t value)
{
    xp_node_t *node = xp_scanner_node(scanner, kind, left, NULL);

    if (node != NULL) {
        node->value = value;
    }
    return node;
}

static const xp_node_t *parse_variable(xp_query_scanner_t *scanner, const char *dollar)
{
    xp_word_t name = xp_scanner_word(scanner);
    bool is_outcome = word_is(name, "ret") || word_is(name, "exception");
    int position = name.length > 0 ? xp_scanner_parameter(scanner, name) : -1;

    if (name.length == 0) {
        xp_scanner_fail(scanner, scanner->at, "expected a name after '$'");
    } else if (scanner->in_retmatch && is_outcome) {
        return xp_scanner_node(scanner, word_is(name, "ret") ? XP_NODE_RESULT : XP_NODE_EXCEPTION,
                               NULL, NULL);
    } else if (scanner->in_retmatch) {
        xp_scanner_fail(scanner, dollar, "expected $ret or $exception; arguments go in 'when'");
    } else if (position >= 0) {
        return value_node(scanner, XP_NODE_ARGUMENT, NULL, xp_value_integer(position));
    } else if (is_outcome) {
        xp_scanner_fail(scanner, dollar,
                        "expected a parameter; $%.*s exists only in '#funlatency retmatch = ...'",
                        shown_length(name), name.start);
    } else {
        xp_scanner_fail(scanner, dollar,
                        "expected a parameter; name $%.*s in parentheses after the function",
                        shown_length(name), name.start);
    }
    return NULL;
}

static const xp_node_t *parse_element(xp_query_scanner_t *scanner, const xp_node_t *array)
{
    const char *start = xp_scanner_peek(scanner);
    xp_value_t key;

    if (!xp_scanner_literal(&key, scanner)) {
        return NULL;
    }
    if (key.type != XP_VALUE_INT && key.type != XP_VALUE_STRING) {
        xp_scanner_fail(scanner, start, "expected an integer or a string as the key");
    }
    xp_scanner_require(scanner, "]");
    return value_node(scanner, XP_NODE_ELEMENT, array, key);
}

static void refuse_request_field(xp_query_scanner_t *scanner, xp_word_t name)
{
    char known[256];
    size_t length = 0;

    for (int field = 0; field < XP_REQUEST_FIELD_COUNT && length < sizeof(known); field++) {
        length += (size_t)snprintf(known + length, sizeof(known) - length, "%s%s",
                                   field > 0 ? ", " : "", xp_request_field_names[field]);
    }
    xp_scanner_fail(scanner, name.start, "expected a field of the request (%s)", known);
}

static const xp_node_t *parse_field(xp_query_scanner_t *scanner, const xp_node_t *object)
{
    xp_word_t name;

    xp_scanner_peek(scanner);
    name = xp_scanner_word(scanner);
    if (object->kind == XP_NODE_ARGUMENT && !xp_mfa_is_php(&scanner->query->mfa) &&
        xp_request_field_find(name.start, name.length) == XP_REQUEST_FIELD_COUNT) {
        refuse_request_field(scanner, name);
    } else if (name.length == 0) {
        xp_scanner_expected(scanner, "a property's name");
    } else if (*scanner->at == '(') {
        xp_scanner_fail(scanner, name.start, "expected a property; a query cannot call a method");
    }
    return value_node(scanner, XP_NODE_FIELD, object, xp_scanner_keep(scanner, name));
}

/* Takes a `->` that leads to a field, and leaves the one that leads to `message(`. */
static bool accept_field_arrow(xp_query_scanner_t *scanner)
{
    const char *arrow = scanner->at;
    const char *after;
    bool is_action;

    if (!xp_scanner_accept(scanner, "->")) {
        return false;
    }
    after = scanner->at;
    is_action = xp_scanner_accept(scanner, "message") && xp_scanner_accept(scanner, "(");
    scanner->at = is_action ? arrow : after;
    return !is_action;
}

static const xp_node_t *parse_path(xp_query_scanner_t *scanner, const char *dollar)
{
    const xp_node_t *node = parse_variable(scanner, dollar);

    while (node != NULL) {
        if (xp_scanner_accept(scanner, "[")) {
            node = parse_element(scanner, node);
        } else if (accept_field_arrow(scanner)) {
            node = parse_field(scanner, node);
        } else {
            break;
        }
    }
    return node;
}

const xp_node_t *xp_term_parse(xp_query_scanner_t *scanner)
{
    const char *start = xp_scanner_peek(scanner);
    const spelling_t *function;
    xp_value_t literal;

    if (xp_scanner_accept(scanner, "$")) {
        return parse_path(scanner, start);
    }
    if (xp_scanner_at_literal(scanner)) {
        return xp_scanner_literal(&literal, scanner)
                   ? value_node(scanner, XP_NODE_LITERAL, NULL, literal)
                   : NULL;
    }
    function = accept_one_of(scanner, functions);
    if (function == NULL) {
        xp_scanner_expected(scanner, "a $parameter, a number, a quoted string, true, false, null, "
                                     "strlen(), count() or type()");
    } else if (xp_scanner_require(scanner, "(")) {
        const xp_node_t *operand = parse_nested(scanner, xp_term_parse);

        xp_scanner_require(scanner, ")");
        return xp_scanner_node(scanner, function->kind, operand, NULL);
    }
    return NULL;
}

static const xp_node_t *parse_match(xp_query_scanner_t *scanner, const xp_node_t *subject)
{
    xp_program_t *program = scanner->program;
    const char *start = xp_scanner_peek(scanner);
    xp_node_t *node = xp_scanner_node(scanner, XP_NODE_MATCHES, subject, NULL);
    xp_pattern_error_t error;
    xp_pattern_t *pattern;
    xp_value_t source;

    if (*start != '"' && *start != '\'') {
        xp_scanner_expected(scanner, "a regular expression in quotes");
    } else if (program->pattern_count == XP_PROGRAM_PATTERNS_MAX) {
        xp_scanner_fail(scanner, start, "a query may hold at most %d regular expressions",
                        XP_PROGRAM_PATTERNS_MAX);
    }
    if (node == NULL || scanner->failed || !xp_scanner_literal(&source, scanner)) {
        return NULL;
    }
    pattern = xp_pattern_compile(&error, source.string.bytes, source.string.length);
    if (pattern == NULL) {
        xp_scanner_fail(scanner, start, "expected a regular expression: %s at offset %zu",
                        error.message, error.offset);
        return NULL;
    }
    node->pattern = program->patterns[program->pattern_count++] = pattern;
    return node;
}

static const xp_node_t *parse_test(xp_query_scanner_t *scanner)
{
    const xp_node_t *left = xp_term_parse(scanner);
    const spelling_t *comparison = left != NULL ? accept_one_of(scanner, comparisons) : NULL;

    if (left == NULL) {
        return NULL;
    }
    if (comparison != NULL) {
        return comparison->kind == XP_NODE_MATCHES
                   ? parse_match(scanner, left)
                   : xp_scanner_node(scanner, comparison->kind, left, xp_term_parse(scanner));
    }
    if (scanner->in_retmatch && left->kind == XP_NODE_LITERAL && *scanner->at == ',') {
        /* XProf's pattern form: `retmatch = false`. */
        return xp_scanner_node(scanner, XP_NODE_EQUAL,
                               xp_scanner_node(scanner, XP_NODE_RESULT, NULL, NULL), left);
    }
    if (*scanner->at == '=') {
        xp_scanner_fail(scanner, scanner->at,
                        "expected a comparison, found '='; did you mean '=='?");
    } else {
        xp_scanner_expected(scanner,
                            "==, !=, <, <=, >, >=, contains, starts_with, ends_with or matches");
    }
    return NULL;
}

static const xp_node_t *parse_negation(xp_query_scanner_t *scanner)
{
    const xp_node_t *node;

    if (xp_scanner_accept(scanner, "not") || xp_scanner_accept(scanner, "!")) {
        return xp_scanner_node(scanner, XP_NODE_NOT, parse_nested(scanner, parse_negation), NULL);
    }
    if (!xp_scanner_accept(scanner, "(")) {
        return parse_test(scanner);
    }
    node = parse_nested(scanner, xp_guard_parse);
    if (node == NULL || xp_scanner_accept(scanner, ")")) {
        return node;
    }
    xp_scanner_expected(scanner, "'and', 'or' or ')'");
    return NULL;
}

static const xp_node_t *parse_conjunction(xp_query_scanner_t *scanner)
{
    const xp_node_t *node = parse_negation(scanner);

    while (node != NULL &&
           (xp_scanner_accept(scanner, "and") || xp_scanner_accept(scanner, "&&"))) {
        node = xp_scanner_node(scanner, XP_NODE_AND, node, parse_negation(scanner));
    }
    return node;
}

const xp_node_t *xp_guard_parse(xp_query_scanner_t *scanner)
{
    const xp_node_t *node = parse_conjunction(scanner);

    while (node != NULL && (xp_scanner_accept(scanner, "or") || xp_scanner_accept(scanner, "||"))) {
        node = xp_scanner_node(scanner, XP_NODE_OR, node, parse_conjunction(scanner));
    }
    return node;
}
