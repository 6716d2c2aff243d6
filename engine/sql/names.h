/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SQL_NAMES_H
#define XP_SQL_NAMES_H

#include "engine/sql/lexer.h"

/*
 * Finds the names that a program generates: of savepoints, cursors, prepared statements and
 * temporary tables. Left in a fingerprint, each would make a group of its own.
 */

/** What a statement's grammar says of a name. */
typedef enum {
    XP_SQL_NAME_ORDINARY,
    XP_SQL_NAME_TEMPORARY, /* tells statements apart, but any number in it is generated */
    XP_SQL_NAME_HANDLE,    /* says nothing of the work that is done, like a savepoint's */
} xp_sql_name_role_t;

/** What is known of the statement so far. Start with zeros. */
typedef struct {
    const struct xp_sql_verb *verb; /* of a statement whose name is still to come; or NULL */
} xp_sql_names_t;

/** The role of the lexer's token. Call it for each token in turn, except comments. */
xp_sql_name_role_t xp_sql_name_role(xp_sql_names_t *names, const xp_sql_lexer_t *lexer);

/** Offsets in a token. */
typedef struct {
    size_t start;
    size_t end;
} xp_sql_name_part_t;

/** The generated part of a name. If it has none, both offsets are the token's length. */
xp_sql_name_part_t xp_sql_generated_part(const xp_sql_token_t *name, xp_sql_name_role_t role);

#endif
