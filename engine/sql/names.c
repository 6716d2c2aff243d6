/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sql/names.h"

/* Four random bytes in hexadecimal. People do not put so many digits into a name. */
#define RANDOM_DIGITS 8

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A statement whose name follows its verb and some keywords. */
static const struct xp_sql_verb {
    const char *word;
    const char *const *needed; /* one of these must follow the verb; NULL for any */
    const char *const *keywords;
    xp_sql_name_role_t role;
} verbs[] = {
    {"savepoint", NULL, WORDS(NULL), XP_SQL_NAME_HANDLE},
    {"release", NULL, WORDS("savepoint"), XP_SQL_NAME_HANDLE},
    {"rollback", WORDS("to", "work", "transaction"),
     WORDS("to", "work", "transaction", "savepoint", "and", "no", "chain", "release"),
     XP_SQL_NAME_HANDLE},
    {"prepare", NULL, WORDS("transaction"), XP_SQL_NAME_HANDLE},
    {"deallocate", NULL, WORDS("prepare", "all"), XP_SQL_NAME_HANDLE},
    {"drop", WORDS("prepare"), WORDS("prepare"), XP_SQL_NAME_HANDLE},
    {"execute", NULL, WORDS(NULL), XP_SQL_NAME_TEMPORARY},
    {"declare", NULL, WORDS(NULL), XP_SQL_NAME_HANDLE},
    {"close", NULL, WORDS("all"), XP_SQL_NAME_HANDLE},
#define DIRECTIONS                                                                                 \
    WORDS("next", "prior", "first", "last", "absolute", "relative", "all", "forward", "backward",  \
          "from", "in")
    {"fetch", NULL, DIRECTIONS, XP_SQL_NAME_HANDLE},
    {"move", NULL, DIRECTIONS, XP_SQL_NAME_HANDLE},
    {"create", WORDS("temporary", "temp"),
     WORDS("temporary", "temp", "table", "view", "if", "not", "exists"), XP_SQL_NAME_TEMPORARY},
    {"drop", WORDS("temporary"), WORDS("temporary", "table", "if", "exists"),
     XP_SQL_NAME_TEMPORARY},
};

static const struct xp_sql_verb *find_verb(const xp_sql_lexer_t *lexer)
{
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++) {
        if (verbs[i].word[0] == xp_lower(lexer->token.text[0]) &&
            xp_sql_is(&lexer->token, verbs[i].word)) {
            xp_sql_lexer_t ahead = *lexer;

            if (!verbs[i].needed ||
                (xp_sql_next(&ahead) && xp_sql_is_any(&ahead.token, verbs[i].needed))) {
                return &verbs[i];
            }
        }
    }
    return NULL;
}

xp_sql_name_role_t xp_sql_name_role(xp_sql_names_t *names, const xp_sql_lexer_t *lexer)
{
    const xp_sql_token_t *token = &lexer->token;
    const struct xp_sql_verb *verb = names->verb;

    if (lexer->previous.length == 0 || xp_sql_is_sign(&lexer->previous, ';')) {
        names->verb = find_verb(lexer);
        return XP_SQL_NAME_ORDINARY;
    }
    if (!verb || token->kind == XP_SQL_NUMBER || xp_sql_is_sign(token, '-') ||
        xp_sql_is_any(token, verb->keywords)) {
        return XP_SQL_NAME_ORDINARY;
    }
    names->verb = NULL;
    return verb->role;
}

static bool is_hex_digit(char c)
{
    return xp_is_digit(c) || (unsigned char)(xp_lower(c) - 'a') < 6;
}

/* A piece of a name is a run of letters and digits, such as `tmp` or `5f3a` in tmp_5f3a. */
typedef struct {
    const char *text;
    size_t length;
    size_t digits;
    size_t small_letters;
    size_t stray_capitals; /* that do not start a word, as those of GetUser do */
    size_t hex_suffix;     /* how many hexadecimal digits it ends with */
} piece_t;

static bool next_piece(piece_t *piece, const xp_sql_token_t *name)
{
    const char *at = piece->text ? piece->text + piece->length : name->text;
    const char *end = name->text + name->length;

    while (at < end && !xp_is_alnum(*at)) {
        at++;
    }
    for (*piece = (piece_t){.text = at}; at < end && xp_is_alnum(*at); at++) {
        piece->length++;
        piece->digits += xp_is_digit(*at);
        piece->small_letters += xp_is_lower(*at);
        piece->stray_capitals +=
            xp_is_upper(*at) && !(end - at > 2 && xp_is_lower(at[1]) && xp_is_lower(at[2]));
        piece->hex_suffix = is_hex_digit(*at) ? piece->hex_suffix + 1 : 0;
    }
    return piece->length > 0;
}

static bool says_temporary(const xp_sql_token_t *name)
{
    for (piece_t piece = {0}; next_piece(&piece, name);) {
        if (xp_starts_with(piece.text, piece.length, "tmp") ||
            xp_is_word(piece.text, piece.length, "temporary") ||
            (xp_starts_with(piece.text, piece.length, "temp") &&
             piece.hex_suffix == piece.length - strlen("temp"))) {
            return true;
        }
    }
    return false;
}

static bool is_generated(const piece_t *piece, const xp_sql_token_t *name, bool is_temporary)
{
    /* Drupal shortens a long table name to `node__` and a hash, which never changes. */
    bool is_shortened = piece->text - name->text > 2 && memcmp(piece->text - 2, "__", 2) == 0;
    bool has_random_case = piece->stray_capitals >= 3 && piece->small_letters >= 3;

    return (piece->hex_suffix >= RANDOM_DIGITS && !is_shortened) ||
           (is_temporary && (piece->digits > 0 || has_random_case));
}

/* Most names have no digit, no "mp" as in tmp and temp, and no long run of the letters a to f. */
static bool may_be_generated(const xp_sql_token_t *name)
{
    size_t run = 0;

    for (size_t i = 0; i < name->length; i++) {
        char c = xp_lower(name->text[i]);

        run = is_hex_digit(c) ? run + 1 : 0;
        if (xp_is_digit(c) || run == RANDOM_DIGITS ||
            (c == 'p' && i > 0 && xp_lower(name->text[i - 1]) == 'm')) {
            return true;
        }
    }
    return false;
}

xp_sql_name_part_t xp_sql_generated_part(const xp_sql_token_t *name, xp_sql_name_role_t role)
{
    xp_sql_name_part_t part = {name->length, name->length};

    if (role == XP_SQL_NAME_HANDLE) {
        return (xp_sql_name_part_t){0, name->length};
    }
    if (role == XP_SQL_NAME_ORDINARY && !may_be_generated(name)) {
        return part;
    }
    bool is_temporary = role == XP_SQL_NAME_TEMPORARY || says_temporary(name);

    for (piece_t piece = {0}; next_piece(&piece, name);) {
        size_t start = (size_t)(piece.text - name->text);
        bool has_begun = part.start < name->length;

        /* The short groups of a UUID belong to it, even those without a digit. */
        if (is_generated(&piece, name, is_temporary) ||
            (has_begun && start == part.end + 1 && piece.hex_suffix == piece.length)) {
            part = (xp_sql_name_part_t){has_begun ? part.start : start, start + piece.length};
        }
    }
    return part;
}
