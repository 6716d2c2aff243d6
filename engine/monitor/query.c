/* SPDX-License-Identifier: Apache-2.0 */

/* Parses a whole query: its command and options, its parameters and its message(). */

#include "engine/monitor/query.h"

#include <stdlib.h>
#include <string.h>

#include "engine/monitor/query_scanner.h"

_Static_assert(sizeof(xp_query_t) <= 8192, "a query must fit in a monitor's slot");

static bool parse_retmatch(xp_query_scanner_t *scanner)
{
    scanner->in_retmatch = true;
    scanner->program->retmatch = xp_guard_parse(scanner);
    scanner->in_retmatch = false;
    return scanner->program->retmatch != NULL;
}

static bool parse_recursion(xp_query_scanner_t *scanner)
{
    scanner->query->all_recursion = xp_scanner_accept(scanner, "all");
    return scanner->query->all_recursion || xp_scanner_accept(scanner, "outermost") ||
           xp_scanner_expected(scanner, "'all' or 'outermost'");
}

static bool parse_enum(xp_query_scanner_t *scanner)
{
    return xp_scanner_integer(&scanner->query->enum_size, scanner, "a number of rows",
                              XP_QUERY_ENUM_MIN, XP_QUERY_ENUM_MAX);
}

static const struct {
    xp_graph_type_t graph_type;
    const char *key;
    bool (*parse)(xp_query_scanner_t *scanner);
} options[] = {
    {XP_GRAPH_PERCENTILES, "retmatch", parse_retmatch},
    {XP_GRAPH_PERCENTILES, "recursion", parse_recursion},
    {XP_GRAPH_GRID, "enum", parse_enum},
    {XP_GRAPH_GRID, "recursion", parse_recursion},
};

static bool parse_option(unsigned *given, xp_query_scanner_t *scanner)
{
    const char *start = xp_scanner_peek(scanner);
    int32_t graph_type = scanner->query->graph_type;

    for (unsigned i = 0; i < sizeof(options) / sizeof(options[0]); i++) {
        if ((int32_t)options[i].graph_type != graph_type ||
            !xp_scanner_accept(scanner, options[i].key)) {
            continue;
        }
        if ((*given & (1U << i)) != 0) {
            return xp_scanner_fail(scanner, start, "expected '%s' only once", options[i].key);
        }
        *given |= 1U << i;
        return xp_scanner_require(scanner, "=") && options[i].parse(scanner) &&
               (xp_scanner_accept(scanner, ",") ||
                xp_scanner_expected(scanner, "',' and then 'mfa = ...'"));
    }
    return xp_scanner_expected(scanner, graph_type == XP_GRAPH_GRID
                                            ? "'enum', 'recursion' or 'mfa'"
                                            : "'retmatch', 'recursion' or 'mfa'");
}

static bool parse_command(xp_query_scanner_t *scanner)
{
    unsigned given = 0;

    if (xp_scanner_accept(scanner, "argdist")) {
        scanner->query->graph_type = XP_GRAPH_GRID;
    } else if (!xp_scanner_accept(scanner, "funlatency")) {
        return xp_scanner_expected(scanner, "'funlatency' or 'argdist'");
    }
    while (!xp_scanner_accept(scanner, "mfa")) {
        if (!parse_option(&given, scanner)) {
            return false;
        }
    }
    return xp_scanner_require(scanner, "=");
}

static bool add_condition(xp_query_scanner_t *scanner, const xp_node_t *condition)
{
    xp_program_t *program = scanner->program;

    program->guard = program->guard == NULL
                         ? condition
                         : xp_scanner_node(scanner, XP_NODE_AND, program->guard, condition);
    return !scanner->failed;
}

static bool parse_literal_parameter(xp_query_scanner_t *scanner, size_t position)
{
    xp_node_t *argument = xp_scanner_node(scanner, XP_NODE_ARGUMENT, NULL, NULL);

    if (argument == NULL) {
        return false;
    }
    argument->value = xp_value_integer((int64_t)position);
    return add_condition(scanner,
                         xp_scanner_node(scanner, XP_NODE_EQUAL, argument, xp_term_parse(scanner)));
}

static bool parse_parameter(xp_query_scanner_t *scanner)
{
    const xp_mfa_t *mfa = &scanner->query->mfa;
    const char *start = xp_scanner_peek(scanner);
    size_t most = xp_mfa_is_php(mfa) ? XP_QUERY_ARGUMENTS_MAX : (size_t)mfa->arity;
    size_t position = scanner->parameter_count;
    xp_word_t name = {start, 0};

    if (position == most) {
        return xp_scanner_fail(scanner, start, "expected at most %zu parameter%s", most,
                               most == 1 ? "" : "s");
    }
    if (xp_scanner_accept(scanner, "$")) {
        name = xp_scanner_word(scanner);
        if (name.length == 0) {
            return xp_scanner_fail(scanner, scanner->at, "expected a name after '$'");
        }
        if (xp_scanner_parameter(scanner, name) >= 0) {
            return xp_scanner_fail(scanner, start, "expected a name that no other parameter has");
        }
    } else if (xp_scanner_at_literal(scanner)) {
        parse_literal_parameter(scanner, position);
    } else if (!xp_scanner_accept(scanner, "_")) {
        return xp_scanner_expected(scanner, "a $name, '_' or a literal");
    }
    scanner->parameters[scanner->parameter_count++] = name;
    return !scanner->failed;
}

static bool parse_message_term(xp_query_scanner_t *scanner)
{
    xp_program_t *program = scanner->program;

    if (program->message_count == XP_PROGRAM_MESSAGE_MAX) {
        return xp_scanner_fail(scanner, xp_scanner_peek(scanner),
                               "message() takes at most %d terms", XP_PROGRAM_MESSAGE_MAX);
    }
    program->message[program->message_count++] = xp_term_parse(scanner);
    return !scanner->failed;
}

/* Parses items up to and including the closing parenthesis. */
static bool parse_list(xp_query_scanner_t *scanner, bool (*parse_item)(xp_query_scanner_t *))
{
    do {
        if (!parse_item(scanner)) {
            return false;
        }
    } while (xp_scanner_accept(scanner, ","));
    return xp_scanner_accept(scanner, ")") || xp_scanner_expected(scanner, "',' or ')'");
}

static bool parse_message(xp_query_scanner_t *scanner)
{
    const xp_program_t *program = scanner->program;
    const xp_node_t *first;

    if (!xp_scanner_require(scanner, "message") || !xp_scanner_require(scanner, "(") ||
        !parse_list(scanner, parse_message_term)) {
        return false;
    }
    /* In XProf, message(false) skips the call. */
    first = program->message[0];
    if (program->message_count == 1 && first->kind == XP_NODE_LITERAL &&
        first->value.type == XP_VALUE_BOOL && !first->value.boolean) {
        return add_condition(scanner, xp_scanner_node(scanner, XP_NODE_NEVER, NULL, NULL));
    }
    return true;
}

static bool parse_call(xp_query_scanner_t *scanner)
{
    const char *could_follow = "'(', 'when', '-> message(...)' or the end";

    if (!xp_target_parse(scanner)) {
        return false;
    }
    if (xp_scanner_accept(scanner, "(")) {
        if (!xp_scanner_accept(scanner, ")") && !parse_list(scanner, parse_parameter)) {
            return false;
        }
        could_follow = "'when', '-> message(...)' or the end";
    }
    if (xp_scanner_accept(scanner, "when")) {
        if (!add_condition(scanner, xp_guard_parse(scanner))) {
            return false;
        }
        could_follow = "'and', 'or', '-> message(...)' or the end";
    }
    if (xp_scanner_accept(scanner, "->")) {
        if (!parse_message(scanner)) {
            return false;
        }
        could_follow = "the end";
    }
    return *xp_scanner_peek(scanner) == '\0' || xp_scanner_expected(scanner, could_follow);
}

/* The text is echoed in JSON, byte for byte, so it must be text. */
static bool check_text(xp_query_scanner_t *scanner)
{
    const char *text = scanner->text;
    size_t length = strnlen(text, XP_QUERY_TEXT_MAX + 1);

    if (length > XP_QUERY_TEXT_MAX) {
        return xp_scanner_fail(scanner, text + XP_QUERY_TEXT_MAX,
                               "a query may be at most %d bytes long", XP_QUERY_TEXT_MAX);
    }
    for (size_t i = 0, step; i < length; i += step) {
        step = xp_utf8_length(text + i, length - i);
        if (step == 0 || ((unsigned char)text[i] < ' ' && strchr("\t\r\n", text[i]) == NULL)) {
            return xp_scanner_fail(scanner, text + i,
                                   "expected UTF-8 text; in a string, write this byte as \\x%02X",
                                   (unsigned char)text[i]);
        }
    }
    memcpy(scanner->query->text, text, length);
    return true;
}

/* Parses all that comes before the function's name. */
static bool parse_start(xp_query_scanner_t *scanner)
{
    memset(scanner->program, 0, sizeof *scanner->program);
    memset(scanner->query, 0, sizeof *scanner->query);
    scanner->query->graph_type = XP_GRAPH_PERCENTILES;
    scanner->query->enum_size = XP_QUERY_ENUM_DEFAULT;
    return check_text(scanner) && (!xp_scanner_accept(scanner, "#") || parse_command(scanner));
}

const char *xp_query_find_target(const char *text)
{
    xp_program_t program;
    xp_problem_t problem;
    xp_query_t query;
    xp_query_scanner_t scanner = {
        .text = text, .at = text, .query = &query, .program = &program, .problem = &problem};
    bool found = parse_start(&scanner);

    xp_program_clear(&program);
    return found ? xp_scanner_peek(&scanner) : NULL;
}

bool xp_program_parse(xp_program_t *program, xp_query_t *query, xp_problem_t *problem,
                      const char *text)
{
    xp_query_scanner_t scanner = {
        .text = text, .at = text, .query = query, .program = program, .problem = problem};

    if (!parse_start(&scanner) || !parse_call(&scanner)) {
        xp_program_clear(program);
        return false;
    }
    query->has_guard =
        program->guard != NULL || (xp_mfa_is_php(&query->mfa) && query->mfa.arity != XP_ARITY_ANY);
    query->has_retmatch = program->retmatch != NULL;
    query->has_message = program->message_count > 0;
    return true;
}

bool xp_program_load(xp_program_t *program, const xp_query_t *query)
{
    xp_problem_t problem;
    xp_query_t parsed;

    if (memchr(query->text, '\0', sizeof(query->text)) == NULL ||
        !xp_program_parse(program, &parsed, &problem, query->text)) {
        return false;
    }
    /* The text was the input, so compare only what lies before it. That part has no padding. */
    if (memcmp(&parsed, query, offsetof(xp_query_t, text)) != 0) {
        xp_program_clear(program);
        return false;
    }
    return true;
}

void xp_program_clear(xp_program_t *program)
{
    while (program->pattern_count > 0) {
        xp_pattern_destroy(program->patterns[--program->pattern_count]);
    }
}

bool xp_query_parse(xp_query_t *query, xp_problem_t *problem, const char *text)
{
    xp_program_t program;

    if (!xp_program_parse(&program, query, problem, text)) {
        return false;
    }
    xp_program_clear(&program);
    return true;
}

bool xp_query_is_valid(const xp_query_t *query)
{
    xp_program_t program;

    if (!xp_program_load(&program, query)) {
        return false;
    }
    xp_program_clear(&program);
    return true;
}
