/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_QUERIES_H
#define XP_PHP_TRACING_QUERIES_H

#include "engine/php/tracing/activity.h"

/*
 * Records SQL queries, for the hooks of all database drivers. results.h adds the time and the
 * errors that come after the call that ran a query.
 */

typedef struct {
    const char *driver;
    xp_sql_dialect_t dialect;
    const char *sql; /* must last until the query ends or is kept; NULL for the statement's */
    size_t length;
    bool is_prepared;
    zend_ulong statement; /* the key of the prepared statement that it runs, or 0 */

    /* The functions below set these. */
    bool hides_values; /* The trace lacks some of its values, so its error must not show them. */
    bool is_hiding;    /* It has called xp_sql_hiding_begin(). */
    bool has_copy;     /* `statement` is the key of a copy of its SQL. */
    uint64_t time_us;  /* as far as it has been recorded */
    xp_pending_call_t activity;
} xp_sql_query_t;

void xp_sql_query_begin(xp_sql_query_t *query);

/** @param error the driver's message, not yet redacted; "" if it gave none; NULL on success */
void xp_sql_query_end(xp_sql_query_t *query, const char *error);

/** End the query, perhaps again, this much later than it has been recorded so far. */
void xp_sql_query_lengthen(xp_sql_query_t *query, uint64_t more_us, const char *error);

/** Let a copy of a query outlive its SQL and be moved, until xp_sql_query_release(). */
void xp_sql_query_keep(xp_sql_query_t *query);
void xp_sql_query_release(xp_sql_query_t *query);

/** The time that has been recorded for this run's queries. */
uint64_t xp_sql_total_us(void);

/**
 * Call these around the preparing of a statement. One that fails is never executed, so it is
 * recorded as a query with that error. Otherwise its time is added to its first execution.
 * @param query has the statement's key, and its SQL unless each execution will give that
 */
uint64_t xp_sql_prepare_begin(void);
void xp_sql_prepare_end(xp_sql_query_t *query, uint64_t start_us, const char *error);

/** The prepared statement is being freed. */
void xp_statement_forget(zend_ulong key);

/** The SQL of a prepared statement, until the next one is prepared. NULL if it was not kept. */
const char *xp_statement_sql(size_t *length, zend_ulong key);

/**
 * Between these two, a PHP error may quote a value that the trace hides. After a query has failed
 * the end is left out, because the script may raise its message at any later time.
 */
void xp_sql_hiding_begin(void);
void xp_sql_hiding_end(void);
bool xp_sql_errors_may_leak(void);

/** Whether mysqlnd's own methods are hooked, so that PDO's need not record MySQL's queries. */
bool xp_mysql_is_hooked(void);

#endif
