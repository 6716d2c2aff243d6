/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sql/lexer.h"

xp_sql_dialect_t xp_sql_dialect_of(const char *driver)
{
    return strcmp(driver, "mysql") == 0   ? XP_SQL_MYSQL
           : strcmp(driver, "pgsql") == 0 ? XP_SQL_POSTGRES
                                          : XP_SQL_SQLITE;
}

static void skip_quoted(xp_sql_lexer_t *lexer, bool backslashes)
{
    const char *at = lexer->at;
    char quote = *at++;

    while (at < lexer->end) {
        char c = *at++;
        if (at < lexer->end && ((c == '\\' && backslashes) || (c == quote && *at == quote))) {
            at++;
        } else if (c == quote) {
            break;
        }
    }
    lexer->at = at;
}

static void skip_past(xp_sql_lexer_t *lexer, size_t opening, const char *closing, size_t length)
{
    const char *from = lexer->at + opening;
    const char *found = memmem(from, (size_t)(lexer->end - from), closing, length);

    lexer->at = found ? found + length : lexer->end;
}

/* $tag$...$tag$, but not the parameter $1. */
static bool skip_dollar_quoted(xp_sql_lexer_t *lexer)
{
    const char *at = lexer->at + 1;

    while (at < lexer->end && *at != '$' && xp_is_word_byte(*at)) {
        at++;
    }
    if (at == lexer->end || *at != '$' || xp_is_digit(lexer->at[1])) {
        return false;
    }
    size_t length = (size_t)(at + 1 - lexer->at);
    skip_past(lexer, length, lexer->at, length);
    return true;
}

static xp_sql_token_kind_t read_double_quoted(xp_sql_lexer_t *lexer)
{
    bool is_string = lexer->dialect & XP_SQL_DOUBLE_QUOTED_STRINGS;
    bool may_be_value = lexer->dialect & XP_SQL_DOUBLE_QUOTED_VALUES &&
                        (lexer->in_values || xp_sql_is_sign(&lexer->previous, '='));

    skip_quoted(lexer, (is_string || may_be_value) && lexer->dialect & XP_SQL_BACKSLASH_ESCAPES);
    return is_string || (may_be_value && !xp_sql_looking_at(lexer, ".")) ? XP_SQL_STRING
                                                                         : XP_SQL_QUOTED_NAME;
}

/* Is the byte at `lexer->at` a decimal point, or the sign of an exponent? */
static bool continues_number(const xp_sql_lexer_t *lexer)
{
    char c = *lexer->at;

    return c == '.' || ((c == '-' || c == '+') && xp_lower(lexer->at[-1]) == 'e');
}

static xp_sql_token_kind_t read_word_or_number(xp_sql_lexer_t *lexer)
{
    bool number = xp_is_digit(*lexer->at);
    bool hexadecimal = xp_sql_looking_at(lexer, "0x");

    if (lexer->dialect & XP_SQL_POSTGRES_STRINGS && xp_sql_looking_at(lexer, "e'")) {
        lexer->at++;
        skip_quoted(lexer, true);
        return XP_SQL_STRING;
    }
    while (lexer->at < lexer->end &&
           (xp_is_word_byte(*lexer->at) || (number && continues_number(lexer)))) {
        lexer->at++;
    }
    return hexadecimal ? XP_SQL_STRING : number ? XP_SQL_NUMBER : XP_SQL_WORD;
}

static bool skip_comment(xp_sql_lexer_t *lexer)
{
    bool mysql = lexer->dialect & XP_SQL_MYSQL_COMMENTS;

    /* MySQL runs what stands in a comment that starts with `!`. */
    if (xp_sql_looking_at(lexer, "/*") && !xp_sql_looking_at(lexer, "/*!")) {
        skip_past(lexer, 2, "*/", 2);
        return true;
    }
    if ((mysql && *lexer->at == '#') ||
        (xp_sql_looking_at(lexer, "--") &&
         (!mysql || lexer->at + 2 == lexer->end || xp_is_space(lexer->at[2])))) {
        skip_past(lexer, 1, "\n", 1);
        return true;
    }
    return false;
}

static xp_sql_token_kind_t read_token(xp_sql_lexer_t *lexer)
{
    char c = *lexer->at;

    if (c == '$' && lexer->dialect & XP_SQL_POSTGRES_STRINGS && skip_dollar_quoted(lexer)) {
        return XP_SQL_STRING;
    }
    if (xp_is_word_byte(c)) {
        return read_word_or_number(lexer);
    }
    if (c == '\'' || c == '`') {
        skip_quoted(lexer, c == '\'' && lexer->dialect & XP_SQL_BACKSLASH_ESCAPES);
        return c == '`' ? XP_SQL_QUOTED_NAME : XP_SQL_STRING;
    }
    if (c == '"') {
        return read_double_quoted(lexer);
    }
    if ((c == '/' || c == '#' || c == '-') && skip_comment(lexer)) {
        return XP_SQL_COMMENT;
    }
    lexer->at++;
    return XP_SQL_SIGN;
}

bool xp_sql_next(xp_sql_lexer_t *lexer)
{
    while (lexer->at < lexer->end && xp_is_space(*lexer->at)) {
        lexer->at++;
    }
    if (lexer->at == lexer->end) {
        return false;
    }
    if (lexer->token.kind != XP_SQL_COMMENT) {
        lexer->previous = lexer->token;
    }
    lexer->token.text = lexer->at;
    lexer->token.kind = read_token(lexer);
    lexer->token.length = (size_t)(lexer->at - lexer->token.text);
    if (lexer->dialect & XP_SQL_DOUBLE_QUOTED_VALUES && lexer->token.kind == XP_SQL_WORD) {
        lexer->in_values = xp_sql_is(&lexer->token, "values") ||
                           (lexer->in_values && !xp_sql_is(&lexer->token, "on") &&
                            !xp_sql_is(&lexer->token, "returning"));
    }
    return true;
}
