/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SQL_FINGERPRINT_H
#define XP_SQL_FINGERPRINT_H

#include "engine/sql/lexer.h"

/** The size of a fingerprint's buffer. Longer fingerprints are cut between two characters. */
#define XP_SQL_FINGERPRINT_SIZE (2048 + 1)

/**
 * Write what stays the same when a statement recurs with other values.
 *
 * Literals, placeholders and generated names become ?. A list of them becomes one ?, and the rows
 * of VALUES become one (?). Comments go, and white space shrinks. A group's id is a hash of its
 * fingerprint and is in users' saved links, so a change here must leave other statements alone.
 *
 * It allocates nothing, and any thread may call it.
 * @return the length of the fingerprint, which ends with a NUL
 */
size_t xp_sql_fingerprint(char fingerprint[XP_SQL_FINGERPRINT_SIZE], xp_sql_dialect_t dialect,
                          const char *sql, size_t length);

#endif
