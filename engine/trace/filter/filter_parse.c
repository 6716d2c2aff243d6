/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/filter.h"

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/trace/filter/advice.h"
#include "engine/trace/filter/filter_value.h"
#include "engine/trace/filter/spellings.h"

typedef struct {
    xp_scanner_t in;
    int depth;
    int terms;
    const xp_filter_t *previous; /* The term just before, if this one must hold as well. */
    const xp_redact_rules_t *rules;
    apr_pool_t *pool;
} parser_t;

/* `<=` must come before `<`, and so on: the first that matches is taken. */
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

/* Keys and operators. */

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

static bool refuse_key(parser_t *parser, const char *start, const char *name)
{
    bool follows_key = parser->previous != NULL && parser->previous->op == XP_OP_PRESENT;

    xp_scan_spaces(&parser->in);
    const char *comparison = parser->in.at;
    const char *value;
    if (take_operator(parser) == XP_OP_PRESENT ||
        !xp_filter_read_text(&value, &parser->in, parser->pool)) {
        parser->in.at = comparison;
    }
    comparison = apr_pstrmemdup(parser->pool, comparison, (size_t)(parser->in.at - comparison));
    return xp_scan_fail(&parser->in, start, "%s",
                        xp_filter_advice(name, follows_key, comparison, parser->pool));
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

static bool check_operator(const xp_filter_t *term, parser_t *parser, const char *where)
{
    xp_key_type_t type = term->key->type;
    bool is_textual = term->op >= XP_OP_CONTAINS;
    const char *allowed = NULL;

    if (term->op == XP_OP_EQUAL && *parser->in.at == '=') {
        return xp_scan_fail(&parser->in, where, "write = to test for equality.");
    }
    if (type == XP_KEY_BOOLEAN && (is_textual || xp_op_is_ordering(term->op))) {
        allowed = "= or !=, or stands alone";
    } else if (type == XP_KEY_STRING && xp_op_is_ordering(term->op)) {
        allowed = "=, !=, contains, beginswith or endswith";
    } else if (type != XP_KEY_STRING && type != XP_KEY_ANY && is_textual) {
        allowed = "=, !=, <, <=, > or >=";
    }
    return allowed == NULL || xp_scan_fail(&parser->in, where, "%s is a %s: it takes %s.",
                                           term->key->name, xp_key_type_name(type), allowed);
}

/* Takes the NOT of "http.url not contains x", but not that of "user not partial". */
static bool take_not_before_operator(parser_t *parser)
{
    parser_t ahead = *parser;

    return take_word(&ahead, "not") && take_operator(&ahead) != XP_OP_PRESENT &&
           take_word(parser, "not");
}

/* Values that stand alone. */

static bool looks_like_address(const char *text)
{
    size_t length = strcspn(text, "/");
    const char *dot = strchr(text, '.');
    const char *colon = strchr(text, ':');

    return (strspn(text, "0123456789.:") == length && dot != strrchr(text, '.')) ||
           (strspn(text, "0123456789abcdefABCDEF:.[]") == length && colon != strrchr(text, ':'));
}

/** The key that a pasted text is a value of, or NULL. */
static const char *key_for_pasted(xp_op_t *op, const char *text, bool is_quoted)
{
    xp_trace_id_t id;

    *op = XP_OP_EQUAL;
    if (xp_trace_id_parse(&id, text)) {
        return "id";
    }
    if (looks_like_address(text)) {
        return "http.clientip";
    }
    if (xp_starts_with(text, strlen(text), "http://") ||
        xp_starts_with(text, strlen(text), "https://")) {
        return "http.url";
    }
    *op = XP_OP_CONTAINS;
    return is_quoted || strspn(text + word_length(text), "/?") > 0 ? "http.url" : NULL;
}

/** If a URL, an address or a trace id comes next in place of a key, give the term its key. */
static bool imply_key(xp_filter_t *term, parser_t *parser)
{
    xp_scanner_t ahead = parser->in;
    xp_op_t op;
    const char *text;

    if (!xp_filter_read_text(&text, &ahead, parser->pool)) {
        return false;
    }
    const char *name = key_for_pasted(&op, text, *parser->in.at == '"');
    if (name != NULL) {
        term->key = xp_key_find(&term->suffix, name);
        term->op = op;
    }
    return name != NULL;
}

/* Expressions. */

static bool expand(xp_filter_t **node, const xp_filter_t *term, parser_t *parser)
{
    const char *text = term->key->expansion;
    parser_t inner = {
        .in = {text, text, parser->in.problem}, .rules = parser->rules, .pool = parser->pool};
    bool wants_true =
        term->op == XP_OP_PRESENT || (term->op == XP_OP_EQUAL) == (term->value.number != 0);

    if (!parse_or(node, &inner)) {
        return false;
    }
    *node = wants_true ? *node : negate(*node, parser);
    return true;
}

static bool parse_pasted(xp_filter_t *term, parser_t *parser)
{
    const xp_filter_t *previous = parser->previous;

    if (previous != NULL && previous->key == term->key && previous->op == XP_OP_EQUAL &&
        term->op == XP_OP_EQUAL) {
        return xp_scan_fail(&parser->in, parser->in.at,
                            "a trace has only one %s. To find either value, put OR between them.",
                            term->key->name);
    }
    return xp_filter_read_value(term, &parser->in, parser->pool);
}

static bool parse_comparison(xp_filter_t *term, parser_t *parser)
{
    xp_scan_spaces(&parser->in);
    const char *where = parser->in.at;

    term->op = take_operator(parser);
    if (term->op != XP_OP_PRESENT) {
        return check_operator(term, parser, where) &&
               xp_filter_read_value(term, &parser->in, parser->pool);
    }
    /* A value after "failed" is a condition of its own. After "http.url" it lacks its operator. */
    return term->key->type == XP_KEY_BOOLEAN ||
           !(*where == '~' || xp_is_digit(*where) || imply_key(&(xp_filter_t){0}, parser)) ||
           xp_scan_fail(&parser->in, where, "an operator is expected, as in %s.",
                        term->key->example);
}

static bool parse_term(xp_filter_t **node, parser_t *parser)
{
    xp_filter_t *term = make(XP_FILTER_TERM, parser);

    if (++parser->terms > XP_FILTER_MAX_TERMS) {
        return xp_scan_fail(&parser->in, parser->in.at, "a filter has at most %d conditions.",
                            XP_FILTER_MAX_TERMS);
    }
    bool is_pasted = imply_key(term, parser);
    if (!is_pasted && !parse_key(term, parser)) {
        return false;
    }
    bool is_negated = !is_pasted && take_not_before_operator(parser);
    term->needs = term->key->needs;
    term->value.text = "";
    if (!(is_pasted ? parse_pasted(term, parser) : parse_comparison(term, parser))) {
        return false;
    }
    /* Behind a proxy that ends TLS, httpd sees http where the visitor's browser shows https. */
    xp_spellings_list(term, is_pasted, parser->rules, parser->pool);
    parser->previous = is_negated ? NULL : term;
    *node = term;
    if (term->key->expansion != NULL && !expand(node, term, parser)) {
        return false;
    }
    *node = is_negated ? negate(*node, parser) : *node;
    return true;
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
    parser->previous = NULL;
    if (!(is_negation ? parse_unary(node, parser) : parse_or(node, parser))) {
        return false;
    }
    parser->depth--;
    parser->previous = NULL;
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
        parser->previous = NULL;
        return take_word(parser, "or");
    }
    (void)xp_scan_symbol(&parser->in, ",");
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
                     const xp_redact_rules_t *rules, apr_pool_t *pool)
{
    parser_t parser = {.in = {text, text, problem}, .rules = rules, .pool = pool};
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
