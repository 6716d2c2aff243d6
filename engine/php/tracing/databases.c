/* SPDX-License-Identifier: Apache-2.0 */
/* The queries of PDO, pgsql and SQLite3, taken at their functions. */
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/errors.h"
#include "engine/php/tracing/queries.h"

#if __has_include(<ext/pdo/php_pdo_driver.h>)
#include <ext/pdo/php_pdo_driver.h>
#define HAS_PDO 1
#endif

/* pgsql's asynchronous query, from its sending to its result. */
static xp_sql_query_t sent_query;
static bool is_sent;

/*
 * The `nth` string among the arguments, from 1: pgsql's connection is optional.
 * An object that will become a string counts as an empty one, for only PHP may convert it.
 */
static const zend_string *string_argument(const xp_wrapped_call_t *call, int nth)
{
    for (uint32_t position = 1; position <= ZEND_CALL_NUM_ARGS(call->frame); position++) {
        const zval *argument = xp_frame_argument(call->frame, position, IS_STRING);
        const zval *object = xp_frame_argument(call->frame, position, IS_OBJECT);

        if ((argument || (object && Z_OBJCE_P(object)->__tostring)) && --nth == 0) {
            return argument ? Z_STR_P(argument) : ZSTR_EMPTY_ALLOC();
        }
    }
    return ZSTR_EMPTY_ALLOC();
}

static void set_sql(xp_sql_query_t *query, const zend_string *sql)
{
    query->sql = ZSTR_VAL(sql);
    query->length = ZSTR_LEN(sql);
}

/* These drivers fail by returning false or throwing, and explain in a warning or the exception. */
static const char *run_and_explain(const xp_wrapped_call_t *call)
{
    xp_errors_listen();
    xp_wrapped_run(call);

    const char *message = xp_errors_heard();
    if (!EG(exception) && Z_TYPE_P(call->result) != IS_FALSE) {
        return NULL;
    }
    return message ? message : "";
}

#ifdef HAS_PDO

static const char *const transaction_statements[] = {"BEGIN", "COMMIT", "ROLLBACK"};

/* @return false if the call is not for us to record */
static bool describe_pdo(xp_sql_query_t *query, const pdo_dbh_t *database)
{
    const char *driver = database && database->driver ? database->driver->driver_name : NULL;
    bool is_mysql = driver && strcmp(driver, "mysql") == 0;

    if (!driver || (is_mysql && xp_mysql_is_hooked())) {
        return false;
    }
    *query = (xp_sql_query_t){
        .driver = driver,
        .dialect = xp_sql_dialect_of(driver),
    };
    return true;
}

/* In PDO's silent mode, only the SQLSTATE tells without asking the driver. */
static const char *run_pdo(const xp_wrapped_call_t *call, const pdo_error_type state)
{
    static char message[sizeof "SQLSTATE[00000]"];
    const char *error = run_and_explain(call);

    if (error && error[0] == '\0' && strcmp(state, PDO_ERR_NONE) != 0) {
        snprintf(message, sizeof message, "SQLSTATE[%.5s]", state);
        return message;
    }
    return error;
}

/* The detail is 0 for SQL in the first argument, or 1 + an index of transaction_statements. */
static void record_pdo_query(const xp_wrapped_call_t *call)
{
    const pdo_dbh_t *database = Z_PDO_DBH_P(&call->frame->This);
    xp_sql_query_t query;

    if (!describe_pdo(&query, database)) {
        xp_wrapped_run(call);
        return;
    }
    if (call->detail > 0) {
        query.sql = transaction_statements[call->detail - 1];
        query.length = strlen(query.sql);
    } else {
        set_sql(&query, string_argument(call, 1));
    }
    xp_sql_query_begin(&query);
    xp_sql_query_end(&query, run_pdo(call, database->error_code));
}

static void record_pdo_prepare(const xp_wrapped_call_t *call)
{
    const pdo_dbh_t *database = Z_PDO_DBH_P(&call->frame->This);
    xp_sql_query_t query;

    if (describe_pdo(&query, database)) {
        xp_sql_prepare_begin();
        const char *error = run_pdo(call, database->error_code);

        set_sql(&query, string_argument(call, 1));
        xp_sql_prepare_end(&query, error);
    } else {
        xp_wrapped_run(call);
    }
}

static void record_pdo_execute(const xp_wrapped_call_t *call)
{
    const pdo_stmt_t *statement = Z_PDO_STMT_P(&call->frame->This);
    xp_sql_query_t query;

    if (!statement->query_string || !describe_pdo(&query, statement->dbh)) {
        xp_wrapped_run(call);
        return;
    }
    set_sql(&query, statement->query_string);
    query.is_prepared = true;
    xp_sql_query_begin(&query);
    xp_sql_query_end(&query, run_pdo(call, statement->error_code));
}

#endif

/* How a function of pgsql gets its SQL. */
enum {
    PG_TEXT,
    PG_WITH_PARAMETERS,
    PG_BY_NAME,
    PG_SENT = 4, /* added to any of them: the result comes later */
};

static zend_ulong pg_statement_key(const xp_wrapped_call_t *call)
{
    const zend_string *name = string_argument(call, 1);

    return zend_hash_func(ZSTR_VAL(name), ZSTR_LEN(name));
}

static void record_pg_query(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = {.driver = "pgsql", .dialect = XP_SQL_POSTGRES};

    if (call->detail & PG_BY_NAME) {
        xp_statement_begin(&query, pg_statement_key(call));
    } else {
        set_sql(&query, string_argument(call, 1));
        query.is_prepared = call->detail & PG_WITH_PARAMETERS;
        xp_sql_query_begin(&query);
    }
    const char *error = run_and_explain(call);

    if (!error && call->detail & PG_SENT && !is_sent) {
        xp_sql_query_detach(&query);
        sent_query = query;
        is_sent = true;
    } else {
        xp_sql_query_end(&query, error);
    }
}

static void record_pg_result(const xp_wrapped_call_t *call)
{
    xp_blocking_begin();
    xp_wrapped_run(call);
    xp_blocking_end();
    if (is_sent) {
        is_sent = false;
        xp_sql_query_end(&sent_query, NULL);
    }
}

static void record_pg_prepare(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = {.driver = "pgsql", .dialect = XP_SQL_POSTGRES};

    xp_sql_prepare_begin();
    xp_blocking_begin();
    const char *error = run_and_explain(call);
    xp_blocking_end();

    set_sql(&query, string_argument(call, 2));
    xp_sql_prepare_end(&query, error);
    if (xp_run.is_recording && !error) {
        xp_statement_remember(pg_statement_key(call), query.sql, query.length);
    }
}

/* pg_insert() and its like build their SQL inside, so only the verb and the table are known. */
static const char *const table_verbs[] = {"INSERT INTO", "UPDATE", "DELETE FROM", "SELECT * FROM",
                                          "COPY"};

static void record_pg_table_query(const xp_wrapped_call_t *call)
{
    char sql[160];
    xp_sql_query_t query = {"pgsql", XP_SQL_POSTGRES, sql, .is_prepared = true};

    query.length = (size_t)slprintf(sql, sizeof sql, "%s %s", table_verbs[call->detail],
                                    ZSTR_VAL(string_argument(call, 1)));
    xp_sql_query_begin(&query);
    xp_sql_query_end(&query, run_and_explain(call));
}

static void record_sqlite_query(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = {.driver = "sqlite", .dialect = XP_SQL_SQLITE};

    set_sql(&query, string_argument(call, 1));
    xp_sql_query_begin(&query);

    /* These also return false when their result is not used, but never fail without a word. */
    const char *error = run_and_explain(call);
    xp_sql_query_end(&query, error && error[0] != '\0' ? error : NULL);
}

static void record_sqlite_prepare(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = {.driver = "sqlite", .dialect = XP_SQL_SQLITE};

    xp_sql_prepare_begin();
    const char *error = run_and_explain(call);

    set_sql(&query, string_argument(call, 1));
    xp_sql_prepare_end(&query, error);
    if (xp_run.is_recording && Z_TYPE_P(call->result) == IS_OBJECT) {
        xp_statement_remember((uintptr_t)Z_OBJ_P(call->result), query.sql, query.length);
    }
}

static void record_sqlite_execute(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = {.driver = "sqlite", .dialect = XP_SQL_SQLITE};

    xp_statement_begin(&query, (uintptr_t)Z_OBJ(call->frame->This));
    xp_sql_query_end(&query, run_and_explain(call));
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
#ifdef HAS_PDO
        {"pdo", "query", record_pdo_query, 0},
        {"pdo", "exec", record_pdo_query, 0},
        {"pdo", "begintransaction", record_pdo_query, 1},
        {"pdo", "commit", record_pdo_query, 2},
        {"pdo", "rollback", record_pdo_query, 3},
        {"pdo", "prepare", record_pdo_prepare, 0},
        {"pdostatement", "execute", record_pdo_execute, 0},
#endif
        {NULL, "pg_query", record_pg_query, PG_TEXT},
        {NULL, "pg_exec", record_pg_query, PG_TEXT},
        {NULL, "pg_query_params", record_pg_query, PG_WITH_PARAMETERS},
        {NULL, "pg_execute", record_pg_query, PG_BY_NAME},
        {NULL, "pg_send_query", record_pg_query, PG_TEXT | PG_SENT},
        {NULL, "pg_send_query_params", record_pg_query, PG_WITH_PARAMETERS | PG_SENT},
        {NULL, "pg_send_execute", record_pg_query, PG_BY_NAME | PG_SENT},
        {NULL, "pg_get_result", record_pg_result, 0},
        {NULL, "pg_prepare", record_pg_prepare, 0},
        {NULL, "pg_send_prepare", record_pg_prepare, 0},
        {NULL, "pg_insert", record_pg_table_query, 0},
        {NULL, "pg_update", record_pg_table_query, 1},
        {NULL, "pg_delete", record_pg_table_query, 2},
        {NULL, "pg_select", record_pg_table_query, 3},
        {NULL, "pg_copy_from", record_pg_table_query, 4},
        {NULL, "pg_copy_to", record_pg_table_query, 4},
        {"sqlite3", "exec", record_sqlite_query, 0},
        {"sqlite3", "query", record_sqlite_query, 0},
        {"sqlite3", "querysingle", record_sqlite_query, 0},
        {"sqlite3", "prepare", record_sqlite_prepare, 0},
        {"sqlite3stmt", "execute", record_sqlite_execute, 0},
    };

    XP_BUILTINS_WRAP(wrappings);
}

static void begin(void)
{
    is_sent = false;
}

const xp_recorder_t xp_database_recorder = {.install = install, .begin = begin};
