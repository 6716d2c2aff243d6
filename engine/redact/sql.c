/* SPDX-License-Identifier: Apache-2.0 */
/* Masks the literals of SQL. It knows tokens and a few keywords, and needs no grammar. */
#include "engine/redact/redact.h"

#include "engine/base/ascii.h"

/* Only this much of a statement is read. A secret name may lie beyond, so its strings all go. */
#define MAX_READ_LENGTH ((size_t)256 * 1024)
#define MAX_KEY_LENGTH 64

typedef enum {
    TOKEN_WORD,
    TOKEN_QUOTED_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_COMMENT,
    TOKEN_SIGN,
} token_kind_t;

typedef struct {
    token_kind_t kind;
    const char *text;
    size_t length;
} token_t;

typedef struct {
    xp_sql_dialect_t dialect;
    const char *at;
    const char *end;
    token_t token;
    token_t previous; /* comments aside */
    bool in_values;
} lexer_t;

static bool is_word_byte(char c)
{
    return xp_is_alnum(c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static bool token_is(const token_t *token, const char *word)
{
    return token->kind == TOKEN_WORD && xp_is_word(token->text, token->length, word);
}

static bool token_is_any(const token_t *token, const char *const *words)
{
    return token->kind == TOKEN_WORD && xp_is_any_word(token->text, token->length, words);
}

static bool token_is_sign(const token_t *token, char sign)
{
    return token->kind == TOKEN_SIGN && token->length > 0 && token->text[0] == sign;
}

static bool looking_at(const lexer_t *lexer, const char *text)
{
    return xp_starts_with(lexer->at, (size_t)(lexer->end - lexer->at), text);
}

static void skip_quoted(lexer_t *lexer, bool backslashes)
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

static void skip_past(lexer_t *lexer, size_t opening, const char *closing, size_t length)
{
    const char *from = lexer->at + opening;
    const char *found = memmem(from, (size_t)(lexer->end - from), closing, length);

    lexer->at = found ? found + length : lexer->end;
}

/* $tag$...$tag$, but not the parameter $1. */
static bool skip_dollar_quoted(lexer_t *lexer)
{
    const char *at = lexer->at + 1;

    while (at < lexer->end && *at != '$' && is_word_byte(*at)) {
        at++;
    }
    if (at == lexer->end || *at != '$' || xp_is_digit(lexer->at[1])) {
        return false;
    }
    size_t length = (size_t)(at + 1 - lexer->at);
    skip_past(lexer, length, lexer->at, length);
    return true;
}

static token_kind_t read_double_quoted(lexer_t *lexer)
{
    skip_quoted(lexer, lexer->dialect == XP_SQL_MYSQL);
    if (lexer->dialect != XP_SQL_SQLITE) {
        return lexer->dialect == XP_SQL_MYSQL ? TOKEN_STRING : TOKEN_QUOTED_NAME;
    }
    bool value_stands_here = lexer->in_values || token_is_sign(&lexer->previous, '=');
    return value_stands_here && !looking_at(lexer, ".") ? TOKEN_STRING : TOKEN_QUOTED_NAME;
}

static token_kind_t read_word_or_number(lexer_t *lexer)
{
    bool number = xp_is_digit(*lexer->at);
    bool hexadecimal = looking_at(lexer, "0x");

    if (lexer->dialect == XP_SQL_POSTGRES && looking_at(lexer, "e'")) {
        lexer->at++;
        skip_quoted(lexer, true);
        return TOKEN_STRING;
    }
    while (lexer->at < lexer->end && (is_word_byte(*lexer->at) || (number && *lexer->at == '.'))) {
        lexer->at++;
    }
    return hexadecimal ? TOKEN_STRING : number ? TOKEN_NUMBER : TOKEN_WORD;
}

static bool skip_comment(lexer_t *lexer)
{
    bool mysql = lexer->dialect == XP_SQL_MYSQL;

    /* MySQL runs what stands in a comment that starts with `!`. */
    if (looking_at(lexer, "/*") && !looking_at(lexer, "/*!")) {
        skip_past(lexer, 2, "*/", 2);
        return true;
    }
    if ((mysql && *lexer->at == '#') ||
        (looking_at(lexer, "--") &&
         (!mysql || lexer->at + 2 == lexer->end || xp_is_space(lexer->at[2])))) {
        skip_past(lexer, 1, "\n", 1);
        return true;
    }
    return false;
}

static token_kind_t read_token(lexer_t *lexer)
{
    char c = *lexer->at;

    if (c == '$' && lexer->dialect == XP_SQL_POSTGRES && skip_dollar_quoted(lexer)) {
        return TOKEN_STRING;
    }
    if (is_word_byte(c)) {
        return read_word_or_number(lexer);
    }
    if (c == '\'' || c == '`') {
        skip_quoted(lexer, c == '\'' && lexer->dialect == XP_SQL_MYSQL);
        return c == '`' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
    }
    if (c == '"') {
        return read_double_quoted(lexer);
    }
    if ((c == '/' || c == '#' || c == '-') && skip_comment(lexer)) {
        return TOKEN_COMMENT;
    }
    lexer->at++;
    return TOKEN_SIGN;
}

static bool advance(lexer_t *lexer)
{
    while (lexer->at < lexer->end && xp_is_space(*lexer->at)) {
        lexer->at++;
    }
    if (lexer->at == lexer->end) {
        return false;
    }
    if (lexer->token.kind != TOKEN_COMMENT) {
        lexer->previous = lexer->token;
    }
    lexer->token.text = lexer->at;
    lexer->token.kind = read_token(lexer);
    lexer->token.length = (size_t)(lexer->at - lexer->token.text);
    if (lexer->dialect == XP_SQL_SQLITE && lexer->token.kind == TOKEN_WORD) {
        lexer->in_values = token_is(&lexer->token, "values") ||
                           (lexer->in_values && !token_is(&lexer->token, "on") &&
                            !token_is(&lexer->token, "returning"));
    }
    return true;
}

/* 'session_tokens' is a key; 'a secret garden' is not. */
static bool looks_like_key(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!is_word_byte(text[i]) && text[i] != '-' && text[i] != '.' && text[i] != ':') {
            return false;
        }
    }
    return length <= MAX_KEY_LENGTH;
}

static bool is_secret_token(const xp_redact_rules_t *rules, const lexer_t *lexer)
{
    static const char *const before_keywords[] = {"duplicate", "foreign", "primary", "set",
                                                  "show",      "unique",  NULL};
    const token_t *token = &lexer->token;

    if (token->kind == TOKEN_WORD) {
        if (!xp_redact_is_secret_name(rules, token->text, token->length)) {
            return token_is(token, "identified");
        }
        bool keyword = token_is(token, "key") || token_is(token, "session");
        return !keyword || !(token_is_any(&lexer->previous, before_keywords) ||
                             token_is_sign(&lexer->previous, '@'));
    }
    return (token->kind == TOKEN_QUOTED_NAME || token->kind == TOKEN_STRING) && token->length > 2 &&
           (token->kind == TOKEN_QUOTED_NAME ||
            looks_like_key(token->text + 1, token->length - 2)) &&
           xp_redact_is_secret_name(rules, token->text + 1, token->length - 2);
}

static bool names_a_secret(const xp_redact_rules_t *rules, lexer_t lexer)
{
    while (advance(&lexer)) {
        if (is_secret_token(rules, &lexer)) {
            return true;
        }
    }
    return false;
}

/* Follows whether the literals at hand are being written. Those of the outer WHERE are not. */
typedef struct {
    bool statement_writes;
    bool in_where;
    int depth;
} writing_t;

static void follow_writing(writing_t *writing, const lexer_t *lexer)
{
    static const char *const verbs[] = {"call",   "copy",  "exec",    "execute", "insert",
                                        "update", "merge", "replace", "upsert",  NULL};
    static const char *const after_where[] = {"returning", "select", "set", "values", NULL};
    const token_t *token = &lexer->token;

    if (token_is_sign(token, '(') || token_is_sign(token, ')')) {
        writing->depth += token_is_sign(token, '(') ? 1 : -1;
    } else if (token_is_sign(token, ';')) {
        *writing = (writing_t){0};
    } else if (token_is_sign(token, '@') && token_is(&lexer->previous, "set")) {
        writing->statement_writes = !looking_at(lexer, "@");
    } else if (token_is_any(token, verbs) && !looking_at(lexer, "(")) {
        writing->statement_writes = true;
        writing->in_where = false;
    } else if (writing->statement_writes && writing->depth == 0) {
        writing->in_where =
            token_is(token, "where") || (writing->in_where && !token_is_any(token, after_where));
    }
}

typedef struct {
    const xp_secrets_t *secrets;
    bool all_literals;
    bool all_strings;
    bool after_secret_name; /* with only signs since, as in `pin = 1234` */
    writing_t writing;
} masking_t;

static bool must_mask(const masking_t *masking, const token_t *token)
{
    if (token->kind == TOKEN_NUMBER) {
        return masking->all_literals || masking->after_secret_name;
    }
    if (token->kind != TOKEN_STRING) {
        return false;
    }
    bool empty = token->length == 2 && token->text[0] == token->text[1];
    return masking->all_literals ||
           (!empty && (masking->all_strings ||
                       (masking->writing.statement_writes && !masking->writing.in_where) ||
                       (token->length > 2 &&
                        xp_secrets_equal(masking->secrets, token->text + 1, token->length - 2))));
}

bool xp_redact_sql(xp_text_t *out, const xp_secrets_t *secrets, xp_sql_dialect_t dialect,
                   const char *sql, size_t length)
{
    size_t read = length < MAX_READ_LENGTH ? length : MAX_READ_LENGTH;
    lexer_t lexer = {dialect, sql, sql + read, .token.kind = TOKEN_SIGN};
    masking_t masking = {secrets, xp_redact_masks_all_sql(secrets->rules), .all_strings = true};
    const char *unwritten = sql;
    bool masked = false;

    if (!masking.all_literals && read == length) {
        masking.all_strings = names_a_secret(secrets->rules, lexer);
    }
    while (!out->cut && advance(&lexer)) {
        const token_t *token = &lexer.token;

        if (must_mask(&masking, token)) {
            xp_redact_text(out, secrets, unwritten, (size_t)(token->text - unwritten));
            xp_text_add(out, token->kind == TOKEN_STRING ? "'?'" : "?");
            unwritten = lexer.at;
            masked = true;
        }
        follow_writing(&masking.writing, &lexer);
        if (masking.all_strings && token->kind != TOKEN_SIGN) {
            masking.after_secret_name =
                token->kind != TOKEN_STRING && is_secret_token(secrets->rules, &lexer);
        }
    }
    xp_redact_text(out, secrets, unwritten, (size_t)(lexer.end - unwritten));
    xp_text_add(out, read < length ? "\xE2\x80\xA6" : "");
    return masked;
}

/* Is the quote at `at` that of a name, as in "Unknown column 'x'"? */
static bool quotes_a_name(const char *message, size_t at)
{
    static const char *const nouns[] = {"column",   "constraint", "database", "field", "in",
                                        "relation", "key",        "table",    "user",  NULL};
    size_t end = at > 0 && message[at - 1] == ' ' ? at - 1 : at;
    size_t start = end;

    while (start > 0 && xp_is_letter(message[start - 1])) {
        start--;
    }
    return xp_is_any_word(message + start, end - start, nouns);
}

/* Values are quoted as they are, quotes and all, so one runs to the last quote that can end it. */
static size_t closing_quote(const char *message, size_t length, size_t at)
{
    static const char *const sequels[] = {" for ", " at line "};
    size_t last = length;

    for (size_t i = length - 1; i > at; i--) {
        if (message[i] != message[at]) {
            continue;
        }
        last = last == length ? i : last;
        for (size_t j = 0; j < sizeof sequels / sizeof *sequels; j++) {
            if (xp_starts_with(message + i + 1, length - i - 1, sequels[j])) {
                return i;
            }
        }
    }
    return last;
}

void xp_redact_sql_error(xp_text_t *out, const xp_secrets_t *secrets, const char *message,
                         size_t length)
{
    /* PostgreSQL's further lines repeat the statement and the row. */
    const char *newline = memchr(message, '\n', length);
    size_t unwritten = 0;

    length = newline ? (size_t)(newline - message) : length;
    for (size_t at = 0; at < length && !out->cut; at++) {
        char c = message[at];

        if ((c != '\'' && c != '"') || (at > 0 && xp_is_letter(message[at - 1]))) {
            continue;
        }
        if (quotes_a_name(message, at)) {
            const char *end = memchr(message + at + 1, c, length - at - 1);
            at = end ? (size_t)(end - message) : length;
        } else {
            xp_redact_text(out, secrets, message + unwritten, at + 1 - unwritten);
            xp_text_add(out, "?");
            unwritten = at = closing_quote(message, length, at);
        }
    }
    xp_redact_text(out, secrets, message + unwritten, length - unwritten);
}
