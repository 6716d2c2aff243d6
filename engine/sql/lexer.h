/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SQL_LEXER_H
#define XP_SQL_LEXER_H

#include "engine/base/ascii.h"

/*
 * Splits SQL into tokens, for redaction and for fingerprints. It knows no grammar, accepts any
 * bytes, and allocates nothing. A string or a comment that is never closed runs to the end.
 */

/** The rules by which a server reads quotes and comments. Traces store these bits. */
enum {
    XP_SQL_BACKSLASH_ESCAPES = 1,     /* in strings */
    XP_SQL_MYSQL_COMMENTS = 2,        /* # starts a comment, and -- needs a space after it */
    XP_SQL_DOUBLE_QUOTED_STRINGS = 4, /* "x" is always a string */
    XP_SQL_DOUBLE_QUOTED_VALUES = 8,  /* "x" is a string after = and in VALUES, else a name */
    XP_SQL_POSTGRES_STRINGS = 16,     /* E'x' and $tag$x$tag$ are strings */
    XP_SQL_ALL_RULES = 31,

    XP_SQL_MYSQL = XP_SQL_BACKSLASH_ESCAPES | XP_SQL_MYSQL_COMMENTS | XP_SQL_DOUBLE_QUOTED_STRINGS,
    XP_SQL_POSTGRES = XP_SQL_POSTGRES_STRINGS,
    XP_SQL_SQLITE = XP_SQL_DOUBLE_QUOTED_VALUES, /* also for drivers that we do not know */
};

/** A set of those rules. No server's set is empty. */
typedef unsigned xp_sql_dialect_t;

/** The default dialect of a driver, given its name in PDO, such as "pgsql". */
xp_sql_dialect_t xp_sql_dialect_of(const char *driver);

typedef enum {
    XP_SQL_SIGN, /* one byte of punctuation */
    XP_SQL_WORD, /* a keyword or a name without quotes */
    XP_SQL_QUOTED_NAME,
    XP_SQL_STRING, /* with its quotes; also a hexadecimal literal */
    XP_SQL_NUMBER,
    XP_SQL_COMMENT,
} xp_sql_token_kind_t;

/** A token points into the statement. */
typedef struct {
    xp_sql_token_kind_t kind;
    const char *text;
    size_t length;
} xp_sql_token_t;

/** A position in one statement. Copy the lexer to look ahead. */
typedef struct {
    xp_sql_dialect_t dialect;
    const char *at; /* just after `token` */
    const char *end;
    xp_sql_token_t token;
    xp_sql_token_t previous; /* the last token before `token` that is not a comment */
    bool in_values;          /* within a VALUES clause; only for XP_SQL_DOUBLE_QUOTED_VALUES */
} xp_sql_lexer_t;

static inline xp_sql_lexer_t xp_sql_lexer(xp_sql_dialect_t dialect, const char *sql, size_t length)
{
    return (xp_sql_lexer_t){.dialect = dialect, .at = sql, .end = sql + length};
}

/** Read the next token into `lexer->token`. @return false at the end of the statement */
bool xp_sql_next(xp_sql_lexer_t *lexer);

/** @param word in lower case */
static inline bool xp_sql_is(const xp_sql_token_t *token, const char *word)
{
    return token->kind == XP_SQL_WORD && xp_is_word(token->text, token->length, word);
}

/** @param words in lower case, ending with NULL */
static inline bool xp_sql_is_any(const xp_sql_token_t *token, const char *const *words)
{
    return token->kind == XP_SQL_WORD && xp_is_any_word(token->text, token->length, words);
}

static inline bool xp_sql_is_sign(const xp_sql_token_t *token, char sign)
{
    return token->kind == XP_SQL_SIGN && token->length > 0 && token->text[0] == sign;
}

/** Does this lower-case text follow the current token, with no space between? */
static inline bool xp_sql_looking_at(const xp_sql_lexer_t *lexer, const char *text)
{
    return xp_starts_with(lexer->at, (size_t)(lexer->end - lexer->at), text);
}

#endif
