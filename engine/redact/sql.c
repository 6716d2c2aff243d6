/* SPDX-License-Identifier: Apache-2.0 */
/* Masks the literals of SQL. It knows tokens and a few keywords, and needs no grammar. */
#include "engine/redact/search.h"

/* Only this much of a statement is read. A secret name may lie beyond, so its strings all go. */
#define MAX_READ_LENGTH ((size_t)256 * 1024)
#define MAX_KEY_LENGTH 64
#define MAX_LEAD 2048 /* of comments, before a statement's verb */

/* 'session_tokens' is a key; 'a secret garden' is not. */
static bool looks_like_key(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!xp_is_word_byte(text[i]) && text[i] != '-' && text[i] != '.' && text[i] != ':') {
            return false;
        }
    }
    return length <= MAX_KEY_LENGTH;
}

/* Personal names do not count: most statements on a table of users name an e-mail column. */
static bool is_credential(const xp_redact_rules_t *rules, const char *name, size_t length)
{
    return xp_name_kind(rules, name, length) >= XP_NAME_TOKEN;
}

static bool is_secret_token(const xp_redact_rules_t *rules, const xp_sql_lexer_t *lexer)
{
    static const char *const before_keywords[] = {"duplicate", "foreign", "primary", "set",
                                                  "show",      "unique",  NULL};
    static const char *const hash_functions[] = {"md5",
                                                 "sha",
                                                 "sha1",
                                                 "sha2",
                                                 "crypt",
                                                 "encrypt",
                                                 "aes_encrypt",
                                                 "aes_decrypt",
                                                 "pgp_sym_encrypt",
                                                 "pgp_sym_decrypt",
                                                 NULL};
    const xp_sql_token_t *token = &lexer->token;

    if (token->kind == XP_SQL_WORD) {
        if (!is_credential(rules, token->text, token->length)) {
            return xp_sql_is(token, "identified") ||
                   (xp_sql_is_any(token, hash_functions) && xp_sql_looking_at(lexer, "("));
        }
        bool keyword = xp_sql_is(token, "key") || xp_sql_is(token, "session");
        return !keyword || !(xp_sql_is_any(&lexer->previous, before_keywords) ||
                             xp_sql_is_sign(&lexer->previous, '@'));
    }
    return (token->kind == XP_SQL_QUOTED_NAME || token->kind == XP_SQL_STRING) &&
           token->length > 2 &&
           (token->kind == XP_SQL_QUOTED_NAME ||
            looks_like_key(token->text + 1, token->length - 2)) &&
           is_credential(rules, token->text + 1, token->length - 2);
}

static bool names_a_secret(const xp_redact_rules_t *rules, xp_sql_lexer_t lexer)
{
    while (xp_sql_next(&lexer)) {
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

static void follow_writing(writing_t *writing, const xp_sql_lexer_t *lexer)
{
    static const char *const verbs[] = {"call",   "copy",  "exec",    "execute", "insert",
                                        "update", "merge", "replace", "upsert",  NULL};
    static const char *const after_where[] = {"returning", "select", "set", "values", NULL};
    const xp_sql_token_t *token = &lexer->token;

    if (xp_sql_is_sign(token, '(') || xp_sql_is_sign(token, ')')) {
        writing->depth += xp_sql_is_sign(token, '(') ? 1 : -1;
    } else if (xp_sql_is_sign(token, ';')) {
        *writing = (writing_t){0};
    } else if (xp_sql_is_sign(token, '@') && xp_sql_is(&lexer->previous, "set")) {
        writing->statement_writes = !xp_sql_looking_at(lexer, "@");
    } else if (xp_sql_is_any(token, verbs) && !xp_sql_looking_at(lexer, "(")) {
        writing->statement_writes = true;
        writing->in_where = false;
    } else if (writing->statement_writes && writing->depth == 0) {
        writing->in_where =
            xp_sql_is(token, "where") || (writing->in_where && !xp_sql_is_any(token, after_where));
    }
}

typedef struct {
    const xp_secrets_t *secrets;
    bool all_literals;
    bool all_strings;
    bool after_secret_name; /* with only signs since, as in `pin = 1234` */
    xp_sql_token_t column;  /* the last name, if only signs, LIKE, IN and literals have followed */
    writing_t writing;
} masking_t;

static void follow_column(masking_t *masking, const xp_sql_token_t *token)
{
    static const char *const operators[] = {"like", "ilike", "in", "not", "binary", NULL};

    if (token->kind == XP_SQL_QUOTED_NAME && token->length >= 2) {
        masking->column = (xp_sql_token_t){token->kind, token->text + 1, token->length - 2};
    } else if (token->kind == XP_SQL_WORD && !xp_sql_is_any(token, operators)) {
        masking->column = *token;
    }
}

static bool is_personal(const masking_t *masking, const xp_sql_token_t *literal)
{
    const xp_sql_token_t *column = &masking->column;

    return literal->length > strlen("'on'") && column->length <= MAX_KEY_LENGTH &&
           xp_name_kind(masking->secrets->rules, column->text, column->length) == XP_NAME_PERSONAL;
}

static bool must_mask(const masking_t *masking, const xp_sql_token_t *token)
{
    if (token->kind == XP_SQL_NUMBER) {
        return masking->all_literals || masking->after_secret_name || is_personal(masking, token);
    }
    if (token->kind != XP_SQL_STRING) {
        return false;
    }
    bool empty = token->length == 2 && token->text[0] == token->text[1];
    return masking->all_literals ||
           (!empty && (masking->all_strings || is_personal(masking, token) ||
                       (masking->writing.statement_writes && !masking->writing.in_where) ||
                       (token->length > 2 &&
                        xp_secrets_equal(masking->secrets, token->text + 1, token->length - 2))));
}

bool xp_redact_sql(xp_text_t *out, const xp_secrets_t *secrets, xp_sql_dialect_t dialect,
                   const char *sql, size_t length)
{
    size_t read = length < MAX_READ_LENGTH ? length : MAX_READ_LENGTH;
    xp_sql_lexer_t lexer = xp_sql_lexer(dialect, sql, read);
    masking_t masking = {secrets, xp_redact_masks_all_sql(secrets->rules), .all_strings = true};
    const char *unwritten = sql;
    bool masked = false;

    if (!masking.all_literals && read == length) {
        masking.all_strings = names_a_secret(secrets->rules, lexer);
    }
    while (!out->cut && xp_sql_next(&lexer)) {
        const xp_sql_token_t *token = &lexer.token;

        if (must_mask(&masking, token)) {
            xp_redact_sql_piece(out, secrets, unwritten, (size_t)(token->text - unwritten));
            xp_text_add(out, token->kind == XP_SQL_STRING ? "'?'" : "?");
            unwritten = lexer.at;
            masked = true;
        }
        follow_writing(&masking.writing, &lexer);
        follow_column(&masking, token);
        if (masking.all_strings && token->kind != XP_SQL_SIGN) {
            masking.after_secret_name =
                token->kind != XP_SQL_STRING && is_secret_token(secrets->rules, &lexer);
        }
    }
    xp_redact_sql_piece(out, secrets, unwritten, (size_t)(lexer.end - unwritten));
    xp_text_add(out, read < length ? "\xE2\x80\xA6" : "");
    return masked;
}

bool xp_looks_like_sql(const char *text, size_t length)
{
    static const char *const verbs[] = {"select", "insert", "update", "delete", "replace",
                                        "with",   "create", "alter",  "grant",  "set",
                                        "call",   "merge",  "use",    NULL};
    xp_sql_lexer_t lexer = xp_sql_lexer(XP_SQL_MYSQL, text, length < MAX_LEAD ? length : MAX_LEAD);

    while (xp_sql_next(&lexer)) {
        if (lexer.token.kind != XP_SQL_COMMENT && !xp_sql_is_sign(&lexer.token, '(')) {
            return xp_sql_is_any(&lexer.token, verbs) && lexer.at < lexer.end &&
                   xp_is_space(*lexer.at);
        }
    }
    return false;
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

typedef struct {
    const char *opening;
    const char *closing;
} quotes_t;

/* The quotes that open at `at`, or NULL. Servers translate their messages, quotes included. */
static const quotes_t *quotes_at(const char *message, size_t length, size_t at)
{
    static const quotes_t quotes[] = {{"'", "'"}, {"\"", "\""}, {"»", "«"}, {"«", "»"},  {"„", "“"},
                                      {"“", "”"}, {"”", "”"},   {"‘", "’"}, {"「", "」"}};

    for (size_t i = 0; i < sizeof quotes / sizeof *quotes; i++) {
        if (xp_starts_with(message + at, length - at, quotes[i].opening)) {
            return at > 0 && xp_is_letter(message[at - 1]) ? NULL : &quotes[i];
        }
    }
    return NULL;
}

/* Values are quoted as they are, quotes and all, so one runs to the last quote that can end it. */
static size_t closing_quote(const char *message, size_t length, size_t start, const char *quote)
{
    static const char *const sequels[] = {" for ", " at line "};
    size_t last = length;

    for (size_t i = length; i-- > start;) {
        if (!xp_starts_with(message + i, length - i, quote)) {
            continue;
        }
        size_t after = i + strlen(quote);

        last = last == length ? i : last;
        for (size_t j = 0; j < sizeof sequels / sizeof *sequels; j++) {
            if (xp_starts_with(message + after, length - after, sequels[j])) {
                return i;
            }
        }
    }
    return last;
}

/*
 * Laravel and Doctrine append the statement with its values, unquoted. If it failed while it was
 * being prepared, no driver ever saw them.
 * @return where they may start, or `length`
 */
static size_t appended_values(const char *message, size_t length)
{
    static const char *const leads[] = {"(SQL: ", ", SQL: ", " with params "};

    for (size_t i = 0; i < sizeof leads / sizeof *leads; i++) {
        const char *lead = memmem(message, length, leads[i], strlen(leads[i]));
        size_t at = lead ? (size_t)(lead - message) + strlen(leads[i]) : length;

        while (at < length && !strchr("([{=<>'", message[at]) &&
               !xp_starts_with(message + at, length - at, "where ")) {
            at++;
        }
        length = at;
    }
    return length;
}

void xp_redact_sql_error(xp_text_t *out, const xp_secrets_t *secrets, const char *message,
                         size_t length)
{
    /* PostgreSQL's further lines repeat the statement and the row. */
    const char *newline = memchr(message, '\n', length);
    size_t unwritten = 0;
    size_t line_length = newline ? (size_t)(newline - message) : length;

    length = appended_values(message, line_length);
    for (size_t at = 0; at < length && !out->cut; at++) {
        const quotes_t *quotes = quotes_at(message, length, at);

        if (!quotes) {
            continue;
        }
        size_t start = at + strlen(quotes->opening);

        if (quotes_a_name(message, at)) {
            const char *end =
                memmem(message + start, length - start, quotes->closing, strlen(quotes->closing));
            at = end ? (size_t)(end - message) : length;
        } else {
            xp_redact_text(out, secrets, message + unwritten, start - unwritten);
            xp_text_add(out, "?");
            unwritten = at = closing_quote(message, length, start, quotes->closing);
        }
    }
    xp_redact_text(out, secrets, message + unwritten, length - unwritten);
    xp_text_add(out, length < line_length ? XP_REDACTED : "");
}
