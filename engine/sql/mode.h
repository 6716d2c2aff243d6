/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SQL_MODE_H
#define XP_SQL_MODE_H

#include "engine/sql/lexer.h"

/* MySQL's sql_mode, two of whose flags change how a statement is read. */

xp_sql_dialect_t xp_sql_mysql_dialect(bool has_ansi_quotes, bool has_no_backslash_escapes);

/** The flags that give this dialect, such as "ANSI_QUOTES". It is "" for any driver's default. */
const char *xp_sql_mode_name(xp_sql_dialect_t dialect);

/** The dialect of a driver in a mode that xp_sql_mode_name() has named. */
xp_sql_dialect_t xp_sql_dialect_in_mode(const char *driver, const char *mode);

/**
 * Does the session have ANSI_QUOTES once these statements have run in this dialect?
 * A mode that the text does not spell out gives false, because redaction then masks more.
 */
bool xp_sql_leaves_ansi_quotes(xp_sql_dialect_t dialect, const char *sql, size_t length);

/**
 * Is this statement, read with double quotes as strings, a syntax error because one of them names
 * its table? If MySQL accepts such a statement, the session has ANSI_QUOTES.
 */
bool xp_sql_needs_ansi_quotes(xp_sql_dialect_t dialect, const char *sql, size_t length);

#endif
