/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/connection.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/allowance.h"

static apr_status_t status_of(int result, int system_error)
{
    switch (result & 0xff) {
    case SQLITE_INTERRUPT:
    case SQLITE_BUSY:
        return APR_TIMEUP;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return XP_DB_DAMAGED;
    case SQLITE_FULL:
        return APR_ENOSPC;
    case SQLITE_IOERR:
        return system_error == ENOSPC || system_error == EDQUOT ? APR_ENOSPC : APR_EGENERAL;
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
    case SQLITE_PERM:
        return system_error == ENOSPC ? APR_ENOSPC : APR_EACCES;
    default:
        return APR_EGENERAL;
    }
}

void xp_db_fail(xp_db_t *db, apr_status_t status, const char *why)
{
    if (db->status == APR_SUCCESS) {
        db->status = status;
        snprintf(db->problem, sizeof db->problem, "%s", why);
    }
}

bool xp_db_note(xp_db_t *db, int result)
{
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
        xp_db_fail(db, status_of(result, sqlite3_system_errno(db->handle)),
                   sqlite3_errmsg(db->handle));
    }
    return db->status == APR_SUCCESS;
}

apr_status_t xp_db_status(const xp_db_t *db)
{
    return db->status;
}

const char *xp_db_problem(const xp_db_t *db)
{
    return db->problem;
}

bool xp_db_must_stop(xp_db_t *db)
{
    if (db->deadline_ns != 0 && !xp_allowance_may_compute(db->deadline_ns)) {
        xp_db_fail(db, APR_TIMEUP, "out of time");
    }
    return db->status != APR_SUCCESS;
}

static bool is_usable(xp_db_t *db)
{
    if (db->handle == NULL) {
        xp_db_fail(db, APR_EACCES, "not open");
    }
    return db->status == APR_SUCCESS;
}

void xp_db_script(xp_db_t *db, const char *sql)
{
    if (is_usable(db)) {
        xp_db_note(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
    }
}

static sqlite3_stmt *prepare(xp_db_t *db, const char *sql)
{
    sqlite3_stmt *statement;

    if (!is_usable(db)) {
        return NULL;
    }
    statement = apr_hash_get(db->statements, sql, APR_HASH_KEY_STRING);
    if (statement != NULL) {
        sqlite3_reset(statement);
    } else if (xp_db_note(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL))) {
        apr_hash_set(db->statements, apr_pstrdup(db->connection_pool, sql), APR_HASH_KEY_STRING,
                     statement);
    }
    return statement;
}

static sqlite3_stmt *prepare_bound(xp_db_t *db, const char *sql, const char *types,
                                   va_list arguments)
{
    sqlite3_stmt *statement = prepare(db, sql);

    for (int i = 0; statement != NULL && types[i] != '\0'; i++) {
        int result;

        if (types[i] == 'i') {
            result = sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t));
        } else if (types[i] == 't') {
            result = sqlite3_bind_text(statement, i + 1, va_arg(arguments, const char *), -1,
                                       SQLITE_STATIC);
        } else {
            const void *bytes = va_arg(arguments, const void *);

            /* A null pointer would bind SQL's NULL. */
            result = sqlite3_bind_blob64(statement, i + 1, bytes != NULL ? bytes : "",
                                         va_arg(arguments, size_t), SQLITE_STATIC);
        }
        if (!xp_db_note(db, result)) {
            return NULL;
        }
    }
    return statement;
}

sqlite3_stmt *xp_db_query(xp_db_t *db, const char *sql, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    sqlite3_stmt *statement = prepare_bound(db, sql, types, arguments);
    va_end(arguments);
    return statement;
}

bool xp_db_row(xp_db_t *db, sqlite3_stmt *statement)
{
    if (statement == NULL) {
        return false;
    }
    if (db->status == APR_SUCCESS) {
        int result = sqlite3_step(statement);

        if (result == SQLITE_ROW) {
            return true;
        }
        xp_db_note(db, result);
    }
    sqlite3_reset(statement);
    return false;
}

int64_t xp_db_run(xp_db_t *db, const char *sql, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    sqlite3_stmt *statement = prepare_bound(db, sql, types, arguments);
    va_end(arguments);
    while (xp_db_row(db, statement)) {
    }
    return db->status == APR_SUCCESS ? sqlite3_changes(db->handle) : 0;
}

int64_t xp_db_number(xp_db_t *db, const char *sql, const char *types, ...)
{
    va_list arguments;
    int64_t number = 0;

    va_start(arguments, types);
    sqlite3_stmt *statement = prepare_bound(db, sql, types, arguments);
    va_end(arguments);
    if (xp_db_row(db, statement)) {
        number = sqlite3_column_int64(statement, 0);
        sqlite3_reset(statement);
    }
    return number;
}

int64_t xp_db_last_id(const xp_db_t *db)
{
    return db->handle != NULL ? sqlite3_last_insert_rowid(db->handle) : 0;
}

void xp_db_begin(xp_db_t *db)
{
    xp_db_run(db, "BEGIN IMMEDIATE", "");
    db->changes_at_begin = db->handle != NULL ? sqlite3_total_changes(db->handle) : 0;
}

apr_status_t xp_db_commit(xp_db_t *db)
{
    if (db->handle == NULL) {
        is_usable(db);
        return db->status;
    }
    /* A statement left in mid-row would pin a snapshot, and the log would grow without end. */
    for (sqlite3_stmt *statement = sqlite3_next_stmt(db->handle, NULL); statement != NULL;
         statement = sqlite3_next_stmt(db->handle, statement)) {
        sqlite3_reset(statement);
    }
    xp_db_run(db, "COMMIT", "");
    if (db->status != APR_SUCCESS) {
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    } else if (sqlite3_total_changes(db->handle) != db->changes_at_begin) {
        db->problem[0] = '\0';
        db->logged = APR_SUCCESS;
        db->idle_commits = 0;
    } else {
        db->idle_commits++;
    }
    return db->status;
}
