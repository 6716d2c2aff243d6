/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sql/mode.h"

#include <stdint.h>

enum {
    ANSI_QUOTES = 1,
    NO_BACKSLASH_ESCAPES = 2,
    MODE_COUNT = 4,
};

/* By those bits. Traces store these names. */
static const char *const mode_names[MODE_COUNT] = {"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES",
                                                   "ANSI_QUOTES,NO_BACKSLASH_ESCAPES"};

xp_sql_dialect_t xp_sql_mysql_dialect(bool has_ansi_quotes, bool has_no_backslash_escapes)
{
    return XP_SQL_MYSQL_COMMENTS | (has_ansi_quotes ? 0 : XP_SQL_DOUBLE_QUOTED_STRINGS) |
           (has_no_backslash_escapes ? 0 : XP_SQL_BACKSLASH_ESCAPES);
}

const char *xp_sql_mode_name(xp_sql_dialect_t dialect)
{
    if (!(dialect & XP_SQL_MYSQL_COMMENTS)) {
        return "";
    }
    return mode_names[(dialect & XP_SQL_DOUBLE_QUOTED_STRINGS ? 0 : ANSI_QUOTES) |
                      (dialect & XP_SQL_BACKSLASH_ESCAPES ? 0 : NO_BACKSLASH_ESCAPES)];
}

xp_sql_dialect_t xp_sql_dialect_in_mode(const char *driver, const char *mode)
{
    for (unsigned flags = 1; flags < MODE_COUNT && mode[0] != '\0'; flags++) {
        if (strcmp(mode, mode_names[flags]) == 0) {
            return xp_sql_mysql_dialect(flags & ANSI_QUOTES, flags & NO_BACKSLASH_ESCAPES);
        }
    }
    return xp_sql_dialect_of(driver);
}

/* Much faster than the lexer, which few statements then need. */
static bool mentions_sql_mode(const char *sql, size_t length)
{
    const char *end = sql + length;

    for (const char *at = sql; (at = memchr(at, '_', (size_t)(end - at))) != NULL; at++) {
        if (at - sql >= 3 && xp_starts_with(at - 3, (size_t)(end - at) + 3, "sql_mode")) {
            return true;
        }
    }
    return false;
}

/* The token is a list of flags, or one without quotes. ANSI includes ANSI_QUOTES. */
static bool lists_ansi_quotes(const xp_sql_token_t *token)
{
    static const char *const flags[] = {"ansi", "ansi_quotes", NULL};

    for (size_t start = 0, end = 0; start < token->length; start = ++end) {
        while (end < token->length && xp_is_word_byte(token->text[end])) {
            end++;
        }
        if (xp_is_any_word(token->text + start, end - start, flags)) {
            return true;
        }
    }
    return false;
}

/* One assignment of a SET statement, such as `@@session.sql_mode = CONCAT(@@sql_mode, ',A')`. */
typedef struct {
    bool is_for_other; /* for a user's variable, or for the whole server */
    bool is_for_mode;
    bool is_in_value;
    bool is_unknown; /* The value has a part that we cannot work out. */
    bool has_quotes;
    int depth;
} assignment_t;

static void read_target(assignment_t *assignment, const xp_sql_lexer_t *lexer)
{
    static const char *const scopes[] = {"global", "persist", "persist_only", "statement", NULL};
    const xp_sql_token_t *token = &lexer->token;
    bool is_single_at = xp_sql_is_sign(token, '@') && !xp_sql_is_sign(&lexer->previous, '@') &&
                        !xp_sql_looking_at(lexer, "@");

    assignment->is_for_other |= is_single_at || xp_sql_is_any(token, scopes);
    assignment->is_for_mode |=
        xp_sql_is(token, "sql_mode") || xp_is_word(token->text, token->length, "`sql_mode`");
    assignment->is_in_value = xp_sql_is_sign(token, '=');
}

/* Only literals, the present mode and CONCAT() of them are understood. */
static void read_value(assignment_t *assignment, const xp_sql_token_t *token, bool has_quotes)
{
    static const char *const harmless[] = {"concat", "concat_ws", "select", "session", NULL};

    assignment->depth += xp_sql_is_sign(token, '(') - xp_sql_is_sign(token, ')');
    if (xp_sql_is(token, "sql_mode")) {
        assignment->has_quotes |= has_quotes;
    } else if (token->kind != XP_SQL_SIGN && lists_ansi_quotes(token)) {
        assignment->has_quotes = true;
    } else if (token->kind == XP_SQL_WORD && !xp_sql_is_any(token, harmless)) {
        assignment->is_unknown = true;
    }
}

static bool after_assignment(const assignment_t *assignment, bool has_quotes)
{
    return assignment->is_for_mode && !assignment->is_for_other
               ? assignment->has_quotes && !assignment->is_unknown
               : has_quotes;
}

/* Reads what follows SET, up to the statement's end. */
static bool after_set(xp_sql_lexer_t *lexer, bool has_quotes)
{
    assignment_t assignment = {0};
    const xp_sql_token_t *token = &lexer->token;

    while (xp_sql_next(lexer) && !xp_sql_is_sign(token, ';')) {
        if (xp_sql_is_sign(token, ',') && assignment.depth == 0) {
            has_quotes = after_assignment(&assignment, has_quotes);
            assignment = (assignment_t){0};
        } else if (!assignment.is_in_value) {
            read_target(&assignment, lexer);
        } else if (token->kind != XP_SQL_COMMENT) {
            /* A user's variable may have any name, even that of a flag. */
            assignment.is_unknown |= xp_sql_is_sign(token, '@') && !xp_sql_looking_at(lexer, "@") &&
                                     !xp_sql_is_sign(&lexer->previous, '@');
            read_value(&assignment, token, has_quotes);
        }
    }
    return after_assignment(&assignment, has_quotes);
}

bool xp_sql_leaves_ansi_quotes(xp_sql_dialect_t dialect, const char *sql, size_t length)
{
    xp_sql_lexer_t lexer = xp_sql_lexer(dialect, sql, length);
    const xp_sql_token_t *token = &lexer.token;
    bool has_quotes = !(dialect & XP_SQL_DOUBLE_QUOTED_STRINGS);
    bool has_verb = false;

    if (!mentions_sql_mode(sql, length)) {
        return has_quotes;
    }
    while (xp_sql_next(&lexer)) {
        if (!has_verb && xp_sql_is(token, "set")) {
            has_quotes = after_set(&lexer, has_quotes);
        } else {
            has_verb = (has_verb || token->kind == XP_SQL_WORD) && !xp_sql_is_sign(token, ';');
        }
    }
    return has_quotes;
}

/* Steps over comments. Stops at the first statement's end, and at a comment that may be run. */
static bool next_certain(xp_sql_lexer_t *lexer)
{
    const xp_sql_token_t *token = &lexer->token;

    while (xp_sql_next(lexer)) {
        if (token->kind != XP_SQL_COMMENT) {
            return !xp_sql_is_sign(token, ';') &&
                   !(xp_sql_is_sign(token, '/') && xp_sql_looking_at(lexer, "*!"));
        }
    }
    return false;
}

/* Moves to the first FROM that a table must follow, unlike that of TRIM('x' FROM "xy"). */
static bool find_from(xp_sql_lexer_t *lexer)
{
    const xp_sql_token_t *token = &lexer->token;
    const xp_sql_token_t *previous = &lexer->previous;
    uint64_t is_query = 1; /* a bit for each open parenthesis, the innermost lowest */

    while (next_certain(lexer)) {
        if (xp_sql_is_sign(token, '(')) {
            is_query <<= 1;
        } else if (xp_sql_is_sign(token, ')')) {
            is_query >>= 1;
        } else if (xp_sql_is(token, "select") && xp_sql_is_sign(previous, '(')) {
            is_query |= 1;
        } else if (xp_sql_is(token, "from") && is_query & 1 && !xp_sql_is(previous, "distinct") &&
                   !xp_sql_is_sign(previous, '.') && !xp_sql_is_sign(previous, '@')) {
            return true;
        }
    }
    return false;
}

bool xp_sql_needs_ansi_quotes(xp_sql_dialect_t dialect, const char *sql, size_t length)
{
    static const char *const with_from[] = {"select", "delete", "with", NULL};
    static const char *const before_table[] = {"update", "insert", "replace", NULL};
    static const char *const modifiers[] = {"into", "ignore", "low_priority", NULL};
    xp_sql_lexer_t lexer = xp_sql_lexer(dialect, sql, length);
    const xp_sql_token_t *token = &lexer.token;

    if (!memchr(sql, '"', length) || !next_certain(&lexer)) {
        return false;
    }
    bool is_near_table = xp_sql_is_any(token, before_table) ||
                         (xp_sql_is_any(token, with_from) && find_from(&lexer));

    while (is_near_table && next_certain(&lexer)) {
        if (token->text[0] == '"') {
            return !mentions_sql_mode(sql, length); /* The mode may change within the text. */
        }
        is_near_table = xp_sql_is_any(token, modifiers) ||
                        (xp_sql_is_sign(token, '(') && next_certain(&lexer) &&
                         xp_sql_is(token, "select") && find_from(&lexer));
    }
    return false;
}
