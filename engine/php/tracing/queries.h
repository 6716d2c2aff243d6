/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_QUERIES_H
#define XP_PHP_TRACING_QUERIES_H

#include "engine/php/tracing/activity.h"

/* What the database drivers share. */

typedef struct {
    const char *driver;
    xp_sql_dialect_t dialect;
    const char *sql; /* must last until the query ends or is detached */
    size_t length;
    bool is_prepared;

    /* Set here. */
    zend_ulong statement;
    bool hides_values; /* so its error must not show them either */
    xp_pending_call_t activity;
} xp_sql_query_t;

void xp_sql_query_begin(xp_sql_query_t *query);

/** @param error the driver's message, not yet redacted; "" if it gave none; NULL on success */
void xp_sql_query_end(xp_sql_query_t *query, const char *error);

/**
 * Around the preparing of a statement, whose warnings may quote its values. One that fails is never
 * executed, so it is recorded here, as a query with that error.
 */
void xp_sql_prepare_begin(void);
void xp_sql_prepare_end(xp_sql_query_t *query, const char *error);

/** Let a copy of the query be ended after its SQL has gone. */
static inline void xp_sql_query_detach(xp_sql_query_t *query)
{
    query->activity.describe = NULL;
}

/** Whether a PHP error may quote a value that this run's SQL hides. */
bool xp_sql_errors_may_leak(void);

/** Keep a prepared statement's SQL under any key, for as long as there is room. */
void xp_statement_remember(zend_ulong key, const char *sql, size_t length);
void xp_statement_forget(zend_ulong key);

/** xp_sql_query_begin() with that statement's SQL. */
void xp_statement_begin(xp_sql_query_t *query, zend_ulong key);

/** Whether mysqlnd's own methods are hooked, so that PDO's need not record MySQL's queries. */
bool xp_mysql_is_hooked(void);

#endif
