/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/filter.h"

#include <math.h>

#include <apr_strings.h>

#include "engine/base/text.h"
#include "engine/base/units.h"
#include "engine/base/ascii.h"
#include "engine/trace/analysis/findings.h"
#include "engine/base/scanner.h"

enum {
    MAX_KEY_FOR_HINT = 32,
    MAX_TYPOS = 2,
};

typedef struct {
    xp_scanner_t in;
    int depth;
    int terms;
    apr_pool_t *pool;
} parser_t;

/* Symbols that begin another come after it. */
static const struct {
    const char *text;
    xp_op_t op;
} OPERATORS[] = {
    {"!=", XP_OP_NOT_EQUAL},
    {"<=", XP_OP_AT_MOST},
    {">=", XP_OP_AT_LEAST},
    {"=", XP_OP_EQUAL},
    {"<", XP_OP_LESS},
    {">", XP_OP_GREATER},
    {"contains", XP_OP_CONTAINS},
    {"beginswith", XP_OP_BEGINS_WITH},
    {"endswith", XP_OP_ENDS_WITH},
};

static const char *const AWS_ONLY[] = {"service",  "edge",     "rootcause",        "group",
                                       "instance", "resource", "availabilityzone", NULL};

static bool parse_or(xp_filter_t **node, parser_t *parser);

static bool is_key_byte(char c)
{
    return xp_is_alnum(c) || c == '_' || c == '.' || c == '-' || (c & 0x80) != 0;
}

static size_t word_length(const char *at)
{
    size_t length = 0;

    while (is_key_byte(at[length]) && strncmp(at + length, "\u00A0", 2) != 0) {
        length++;
    }
    return length;
}

static bool peek_word(parser_t *parser, const char *word)
{
    xp_scan_spaces(&parser->in);
    return xp_is_word(parser->in.at, word_length(parser->in.at), word);
}

static bool take_word(parser_t *parser, const char *word)
{
    bool found = peek_word(parser, word);

    parser->in.at += found ? strlen(word) : 0;
    return found;
}

static xp_filter_t *make(xp_filter_kind_t kind, parser_t *parser)
{
    xp_filter_t *node = apr_pcalloc(parser->pool, sizeof *node);

    node->kind = kind;
    return node;
}

static void adopt(xp_filter_t *parent, xp_filter_t *child)
{
    xp_filter_t **place = &parent->children;

    while (*place != NULL && (*place)->needs <= child->needs) {
        place = &(*place)->next;
    }
    child->next = *place;
    *place = child;
    parent->needs = child->needs > parent->needs ? child->needs : parent->needs;
}

static xp_filter_t *negate(xp_filter_t *child, parser_t *parser)
{
    xp_filter_t *node = make(XP_FILTER_NOT, parser);

    adopt(node, child);
    return node;
}

/* Keys. */

static size_t edit_distance(const char *typed, const char *known)
{
    size_t row[MAX_KEY_FOR_HINT + 1];
    size_t length = strlen(typed);

    for (size_t j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (; *known != '\0'; known++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (xp_lower(typed[j - 1]) != *known);
            size_t shifted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;

            diagonal = row[j];
            row[j] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[length];
}

static const xp_key_t *likely_key(const char *typed)
{
    const xp_key_t *best = NULL;
    size_t best_distance = strlen(typed) > 4 ? MAX_TYPOS + 1 : MAX_TYPOS;

    for (const xp_key_t *key = xp_keys; strlen(typed) <= MAX_KEY_FOR_HINT && key->name; key++) {
        const char *dot = strchr(key->name, '.');
        bool lacks_prefix = dot != NULL && xp_is_word(typed, strlen(typed), dot + 1);
        size_t distance = lacks_prefix ? 0 : edit_distance(typed, key->name);

        if (distance < best_distance) {
            best = key;
            best_distance = distance;
        }
    }
    return best;
}

static bool refuse_key(parser_t *parser, const char *start, const char *name)
{
    const xp_key_t *likely = likely_key(name);

    if (xp_is_any_word(name, strcspn(name, "."), AWS_ONLY)) {
        return xp_scan_fail(&parser->in, start,
                            "%.40s describes AWS's service graph, which these traces do not have. "
                            "Try remote.host, remote.url or host.",
                            name);
    }
    if (likely != NULL) {
        return xp_scan_fail(&parser->in, start, "there is no key %.40s. Did you mean %s?", name,
                            likely->example);
    }
    return xp_scan_fail(&parser->in, start,
                        "there is no key %.40s. To search URLs, write http.url contains \"%.40s\".",
                        name, name);
}

static bool parse_key(xp_filter_t *term, parser_t *parser)
{
    const char *start = parser->in.at;
    size_t length = word_length(start);
    const char *name = apr_pstrmemdup(parser->pool, start, length);

    if (*start == '&' || *start == '|') {
        return xp_scan_fail(&parser->in, start, "join conditions with AND or OR.");
    }
    if (length == 0 || peek_word(parser, "and") || peek_word(parser, "or")) {
        return xp_scan_fail(&parser->in, start,
                            "a condition is expected, such as http.url contains \"wp-admin\".");
    }
    parser->in.at += length;
    if (*parser->in.at == '[') {
        const char *inside = parser->in.at + 1;
        const char *end = strchr(inside, ']');

        if (end == NULL) {
            return xp_scan_fail(&parser->in, parser->in.at, "this [ is never closed.");
        }
        name = apr_psprintf(parser->pool, "%s.%.*s", name, (int)(end - inside), inside);
        parser->in.at = end + 1;
    }
    term->key = xp_key_find(&term->suffix, name);
    return term->key != NULL || refuse_key(parser, start, name);
}

/* Operators and values. */

static xp_op_t take_operator(parser_t *parser)
{
    for (size_t i = 0; i < sizeof OPERATORS / sizeof *OPERATORS; i++) {
        const char *text = OPERATORS[i].text;

        if (xp_is_letter(*text) ? take_word(parser, text) : xp_scan_symbol(&parser->in, text)) {
            return OPERATORS[i].op;
        }
    }
    return XP_OP_PRESENT;
}

static bool is_ordering(xp_op_t op)
{
    return op >= XP_OP_LESS && op <= XP_OP_AT_LEAST;
}

static bool check_operator(const xp_filter_t *term, parser_t *parser, const char *where)
{
    xp_key_type_t type = term->key->type;
    bool is_textual = term->op >= XP_OP_CONTAINS;
    const char *allowed = NULL;

    if (term->op == XP_OP_EQUAL && *parser->in.at == '=') {
        return xp_scan_fail(&parser->in, where, "write = to test for equality.");
    }
    if (type == XP_KEY_BOOLEAN && (is_textual || is_ordering(term->op))) {
        allowed = "= or !=, or stands alone";
    } else if (type == XP_KEY_STRING && is_ordering(term->op)) {
        allowed = "=, !=, contains, beginswith or endswith";
    } else if (type != XP_KEY_STRING && type != XP_KEY_ANY && is_textual) {
        allowed = "=, !=, <, <=, > or >=";
    }
    return allowed == NULL || xp_scan_fail(&parser->in, where, "%s is a %s: it takes %s.",
                                           term->key->name, xp_key_type_name(type), allowed);
}

/* Any other backslash stands for itself, so that "App\Model" needs no care. */
static bool parse_string(const char **value, parser_t *parser)
{
    const char *start = parser->in.at;
    char *text = apr_palloc(parser->pool, strlen(start));
    size_t length = 0;
    const char *at = start + 1;

    for (; *at != '"'; at++) {
        if (*at == '\0') {
            return xp_scan_fail(&parser->in, start, "this string lacks its closing \".");
        }
        at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        text[length++] = *at;
    }
    parser->in.at = at + 1;
    *value = xp_text_clean(text, length, parser->pool);
    return true;
}

static bool parse_bare(const char **value, parser_t *parser, const xp_key_t *key)
{
    const char *start = parser->in.at;
    size_t length = strcspn(start, " \t\r\n\f\v)}");
    const char *no_break = memmem(start, length, "\u00A0", 2);

    length = no_break != NULL ? (size_t)(no_break - start) : length;
    if (length == 0) {
        return xp_scan_fail(&parser->in, start, "a value is expected, as in %s.", key->example);
    }
    if (*start == '\'' || strncmp(start, "\u201C", 3) == 0 || strncmp(start, "\u2018", 3) == 0) {
        return xp_scan_fail(&parser->in, start, "put strings between straight double quotes.");
    }
    parser->in.at += length;
    *value = xp_text_clean(start, length, parser->pool);
    return true;
}

static bool read_boolean(xp_key_value_t *value)
{
    value->number = xp_is_word(value->text, strlen(value->text), "true");
    return value->number != 0 || xp_is_word(value->text, strlen(value->text), "false");
}

static bool read_amount(xp_key_value_t *value)
{
    uint64_t amount;

    if (value->type == XP_KEY_TIME && xp_parse_duration(&amount, value->text)) {
        value->number = (double)amount / 1000;
    } else if (value->type == XP_KEY_SIZE && xp_parse_size(&amount, value->text)) {
        value->number = (double)amount;
    } else if (xp_real_parse(&value->number, value->text)) {
        value->number = value->type == XP_KEY_TIME ? round(value->number * 1e6) : value->number;
    } else {
        return false;
    }
    return true;
}

static bool check_finding(const char *name, parser_t *parser, const char *where)
{
    const char *known = xp_finding_name(0);

    for (xp_finding_kind_t kind = 0; kind < XP_FINDING_KIND_COUNT; kind++) {
        if (strcmp(name, xp_finding_name(kind)) == 0) {
            return true;
        }
        known =
            kind > 0 ? apr_pstrcat(parser->pool, known, ", ", xp_finding_name(kind), NULL) : known;
    }
    return xp_scan_fail(&parser->in, where, "a finding is one of %s.", known);
}

static bool parse_value(xp_filter_t *term, parser_t *parser)
{
    static const char *const expected[] = {"true or false", "a number",
                                           "seconds, or a time such as 250ms",
                                           "bytes, or a size such as 64M"};
    xp_key_value_t *value = &term->value;

    xp_scan_spaces(&parser->in);
    const char *start = parser->in.at;
    bool is_quoted = *start == '"';
    if (!(is_quoted ? parse_string(&value->text, parser)
                    : parse_bare(&value->text, parser, term->key))) {
        return false;
    }
    value->type = term->key->type;
    if (value->type == XP_KEY_ANY) {
        bool is_plain = is_quoted || term->op >= XP_OP_CONTAINS;

        value->type = is_ordering(term->op) ? XP_KEY_NUMBER
                      : is_plain            ? XP_KEY_STRING
                      : read_boolean(value) ? XP_KEY_BOOLEAN
                      : read_amount(value)  ? XP_KEY_NUMBER
                                            : XP_KEY_STRING;
    }
    if (value->type == XP_KEY_STRING) {
        return strcmp(term->key->name, "finding") != 0 || term->op >= XP_OP_CONTAINS ||
               check_finding(value->text, parser, start);
    }
    return (value->type == XP_KEY_BOOLEAN ? read_boolean(value) : read_amount(value)) ||
           xp_scan_fail(&parser->in, start, "%s%.40s takes %s.", term->key->name, term->suffix,
                        expected[value->type]);
}

/* Expressions. */

static bool expand(xp_filter_t **node, const xp_filter_t *term, parser_t *parser)
{
    const char *text = term->key->expansion;
    parser_t inner = {.in = {text, text, parser->in.problem}, .pool = parser->pool};
    bool wants_true =
        term->op == XP_OP_PRESENT || (term->op == XP_OP_EQUAL) == (term->value.number != 0);

    if (!parse_or(node, &inner)) {
        return false;
    }
    *node = wants_true ? *node : negate(*node, parser);
    return true;
}

static bool parse_term(xp_filter_t **node, parser_t *parser)
{
    xp_filter_t *term = make(XP_FILTER_TERM, parser);

    if (++parser->terms > XP_FILTER_MAX_TERMS) {
        return xp_scan_fail(&parser->in, parser->in.at, "a filter has at most %d conditions.",
                            XP_FILTER_MAX_TERMS);
    }
    if (!parse_key(term, parser)) {
        return false;
    }
    xp_scan_spaces(&parser->in);
    const char *where = parser->in.at;
    term->needs = term->key->needs;
    term->value.text = "";
    term->op = take_operator(parser);
    if (term->op == XP_OP_PRESENT && *where == '"') {
        return xp_scan_fail(&parser->in, where, "an operator is expected, as in %s.",
                            term->key->example);
    }
    if (term->op != XP_OP_PRESENT &&
        !(check_operator(term, parser, where) && parse_value(term, parser))) {
        return false;
    }
    *node = term;
    return term->key->expansion == NULL || expand(node, term, parser);
}

static bool parse_unary(xp_filter_t **node, parser_t *parser)
{
    xp_scan_spaces(&parser->in);
    const char *start = parser->in.at;
    bool is_negation = xp_scan_symbol(&parser->in, "!") || take_word(parser, "not");

    if (!is_negation && !xp_scan_symbol(&parser->in, "(")) {
        return parse_term(node, parser);
    }
    if (++parser->depth > XP_FILTER_MAX_DEPTH) {
        return xp_scan_fail(&parser->in, start, "a filter nests at most %d deep.",
                            XP_FILTER_MAX_DEPTH);
    }
    if (!(is_negation ? parse_unary(node, parser) : parse_or(node, parser))) {
        return false;
    }
    parser->depth--;
    if (is_negation) {
        *node = negate(*node, parser);
        return true;
    }
    return xp_scan_symbol(&parser->in, ")") ||
           xp_scan_fail(&parser->in, start, "this ( is never closed.");
}

static bool continues(xp_filter_kind_t kind, parser_t *parser)
{
    if (kind == XP_FILTER_OR) {
        return take_word(parser, "or");
    }
    return take_word(parser, "and") ||
           (*parser->in.at != '\0' && *parser->in.at != ')' && !peek_word(parser, "or"));
}

static bool parse_list(xp_filter_t **node, xp_filter_kind_t kind, parser_t *parser)
{
    xp_filter_t *list = make(kind, parser);

    do {
        xp_filter_t *child;

        if (!(kind == XP_FILTER_OR ? parse_list(&child, XP_FILTER_AND, parser)
                                   : parse_unary(&child, parser))) {
            return false;
        }
        adopt(list, child);
    } while (continues(kind, parser));
    *node = list->children->next != NULL ? list : list->children;
    return true;
}

static bool parse_or(xp_filter_t **node, parser_t *parser)
{
    return parse_list(node, XP_FILTER_OR, parser);
}

bool xp_filter_parse(const xp_filter_t **filter, xp_problem_t *problem, const char *text,
                     apr_pool_t *pool)
{
    parser_t parser = {.in = {text, text, problem}, .pool = pool};
    xp_filter_t *root = NULL;

    *filter = NULL;
    if (strlen(text) > XP_FILTER_MAX_BYTES) {
        return xp_scan_fail(&parser.in, text + XP_FILTER_MAX_BYTES,
                            "a filter has at most %d bytes.", XP_FILTER_MAX_BYTES);
    }
    xp_scan_spaces(&parser.in);
    if (*parser.in.at != '\0' && !parse_or(&root, &parser)) {
        return false;
    }
    if (*parser.in.at != '\0') {
        return xp_scan_fail(&parser.in, parser.in.at, "this ) closes nothing.");
    }
    *filter = root;
    return true;
}
