/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sql/fingerprint.h"

#include "engine/base/text.h"
#include "engine/sql/names.h"

#define MAX_LENGTH (XP_SQL_FINGERPRINT_SIZE - 1)

/* The fingerprint so far. It has no NUL yet, and its end may still be taken back. */
typedef struct {
    char *data;
    size_t length;
} draft_t;

static void put_bytes(draft_t *draft, const char *bytes, size_t length)
{
    size_t room = MAX_LENGTH - draft->length;

    length = length < room ? length : room;
    memcpy(draft->data + draft->length, bytes, length);
    draft->length += length;
}

static void put(draft_t *draft, char c)
{
    if (draft->length < MAX_LENGTH) {
        draft->data[draft->length++] = c;
    }
}

static bool ends_with(const draft_t *draft, const char *suffix)
{
    size_t length = strlen(suffix);

    return draft->length >= length &&
           memcmp(draft->data + draft->length - length, suffix, length) == 0;
}

static bool expects_value(const draft_t *draft)
{
    size_t length = draft->length - (ends_with(draft, " ") ? 1 : 0);

    return length > 0 && strchr("=<>(,", draft->data[length - 1]) != NULL;
}

/* Take back a comma that follows `item`, which the caller was about to repeat. */
static bool continues_list(draft_t *draft, const char *item)
{
    size_t length = draft->length;

    draft->length -= ends_with(draft, " ") ? 1 : 0;
    if (ends_with(draft, ",")) {
        draft->length--;
        draft->length -= ends_with(draft, " ") ? 1 : 0;
        if (ends_with(draft, item)) {
            return true;
        }
    }
    draft->length = length;
    return false;
}

static void put_closing_parenthesis(draft_t *draft)
{
    draft->length -= ends_with(draft, " ") ? 1 : 0;
    if (ends_with(draft, "(?")) {
        draft->length -= 2;
        if (continues_list(draft, "(?)")) {
            return;
        }
        draft->length += 2;
    }
    put(draft, ')');
}

static bool skip_word_bytes(xp_sql_lexer_t *lexer)
{
    const char *start = lexer->at;

    while (lexer->at < lexer->end && xp_is_word_byte(*lexer->at)) {
        lexer->at++;
    }
    return lexer->at > start;
}

/* Does the token start a literal or a placeholder? If so, the lexer moves past all of it. */
static bool take_value(xp_sql_lexer_t *lexer, const draft_t *draft)
{
    const xp_sql_token_t *token = &lexer->token;
    char first = token->text[0];
    char next = lexer->at < lexer->end ? *lexer->at : '\0';

    switch (token->kind) {
    case XP_SQL_STRING:
    case XP_SQL_NUMBER:
        return true;
    case XP_SQL_WORD: /* x'00', or $1 */
        if (token->length == 1) {
            return next == '\'' && strchr("xbne", xp_lower(first)) && xp_sql_next(lexer);
        }
        return first == '$' && xp_is_digit(token->text[1]);
    case XP_SQL_SIGN: /* ?, ?1, -1, or :name but not the cast ::name */
        if (first == '?') {
            skip_word_bytes(lexer);
            return true;
        }
        return (first == '-' && xp_is_digit(next) && expects_value(draft) && xp_sql_next(lexer)) ||
               (first == ':' && !ends_with(draft, ":") && skip_word_bytes(lexer));
    default:
        return false;
    }
}

static void put_name(draft_t *draft, const xp_sql_token_t *name, xp_sql_name_role_t role)
{
    xp_sql_name_part_t part = xp_sql_generated_part(name, role);

    put_bytes(draft, name->text, part.start);
    if (part.end > part.start) {
        put(draft, '?');
        put_bytes(draft, name->text + part.end, name->length - part.end);
    }
}

size_t xp_sql_fingerprint(char fingerprint[XP_SQL_FINGERPRINT_SIZE], xp_sql_dialect_t dialect,
                          const char *sql, size_t length)
{
    xp_sql_lexer_t lexer = xp_sql_lexer(dialect, sql, length);
    const xp_sql_token_t *token = &lexer.token;
    draft_t draft = {fingerprint, 0};
    xp_sql_names_t names = {0};

    for (const char *end = sql; draft.length < MAX_LENGTH && xp_sql_next(&lexer); end = lexer.at) {
        if ((token->text > end || token->kind == XP_SQL_COMMENT) && draft.length > 0 &&
            !ends_with(&draft, " ") && !ends_with(&draft, "(")) {
            put(&draft, ' ');
        }
        if (token->kind == XP_SQL_COMMENT) {
            continue;
        }
        xp_sql_name_role_t role = xp_sql_name_role(&names, &lexer);

        if (take_value(&lexer, &draft)) {
            if (!continues_list(&draft, "?")) {
                put(&draft, '?');
            }
        } else if (token->kind != XP_SQL_SIGN) {
            put_name(&draft, token, role);
        } else if (token->text[0] == ')') {
            put_closing_parenthesis(&draft);
        } else {
            put(&draft, token->text[0]);
        }
    }
    draft.length = xp_utf8_whole_length(fingerprint, draft.length);
    while (ends_with(&draft, " ") || ends_with(&draft, ";")) {
        draft.length--;
    }
    fingerprint[draft.length] = '\0';
    return draft.length;
}
