/* SPDX-License-Identifier: Apache-2.0 */
/* The queries of the pgsql extension. A result holds all its rows, so fetching them never waits. */
#include "engine/php/core/builtin.h"
#include "engine/php/tracing/drivers.h"
#include "engine/php/tracing/uses.h"

#define PGSQL_QUERY                                                                                \
    {                                                                                              \
        .driver = "pgsql", .dialect = XP_SQL_POSTGRES                                              \
    }

/* How a function gets its SQL. */
enum {
    AS_TEXT,
    WITH_PARAMETERS,
    BY_NAME,
    SENT = 4, /* added to any of them: pg_get_result() gives the result later */
};

static xp_builtin_t get_error;

/* Most functions may leave the connection out, and then use the default one. */
static const void *connection_of(const xp_wrapped_call_t *call)
{
    static const char default_connection;
    const zval *object = xp_frame_argument(call->frame, 1, IS_OBJECT);

    return object ? (const void *)Z_OBJ_P(object) : &default_connection;
}

static zend_ulong statement_key(const xp_wrapped_call_t *call)
{
    const zend_string *name = xp_driver_string(call, 1);

    return zend_hash_func(ZSTR_VAL(name), ZSTR_LEN(name));
}

/* xp_driver_run() for a function whose array arguments are a statement's values. */
static const char *run_with_values(const xp_wrapped_call_t *call)
{
    const char *error = xp_driver_run(call);

    for (uint32_t position = 1; error && position <= ZEND_CALL_NUM_ARGS(call->frame); position++) {
        const zval *values = xp_frame_argument(call->frame, position, IS_ARRAY);

        if (values) {
            xp_uses_add_bound(values);
        }
    }
    return error;
}

static void record_query(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = PGSQL_QUERY;

    if (call->detail & BY_NAME) {
        query.statement = statement_key(call);
    } else {
        xp_driver_set_sql(&query, xp_driver_string(call, 1));
    }
    query.is_prepared = call->detail & (WITH_PARAMETERS | BY_NAME);
    xp_sql_query_begin(&query);

    const char *error = run_with_values(call);

    if (!error && call->detail & SENT) {
        xp_results_await(connection_of(call), &query);
        return;
    }
    xp_sql_query_end(&query, error);
    if (!error) {
        xp_results_follow(connection_of(call), &query);
    }
}

static void record_result(const xp_wrapped_call_t *call)
{
    xp_fetch_t fetch = xp_fetch_begin(connection_of(call));
    zval error;

    xp_blocking_begin();
    xp_wrapped_run(call);
    if (!fetch.source || !xp_driver_result(call) || EG(exception)) {
        xp_fetch_end(&fetch, NULL);
        return;
    }
    xp_builtin_call(&error, &get_error, call->result, 1);

    bool has_failed = Z_TYPE(error) == IS_STRING && Z_STRLEN(error) > 0;

    xp_fetch_end(&fetch, has_failed ? Z_STRVAL(error) : NULL);
    zval_ptr_dtor(&error);
}

/* The rows that follow a COPY statement. */
static void record_copying(const xp_wrapped_call_t *call)
{
    xp_fetch_t fetch = xp_fetch_begin(connection_of(call));

    xp_fetch_end(&fetch, xp_driver_run(call));
}

static void record_prepare(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = PGSQL_QUERY;
    uint64_t start_us = xp_sql_prepare_begin();

    xp_results_forget(connection_of(call));
    xp_blocking_begin();
    const char *error = xp_driver_run(call);
    xp_blocking_end();

    xp_driver_set_sql(&query, xp_driver_string(call, 2));
    query.statement = statement_key(call);
    xp_sql_prepare_end(&query, start_us, error);
}

/* pg_insert() and its like build their SQL inside, so only the verb and the table are known. */
static void record_table_query(const xp_wrapped_call_t *call)
{
    static const char *const verbs[] = {"INSERT INTO", "UPDATE", "DELETE FROM", "SELECT * FROM",
                                        "COPY"};
    char sql[160];
    xp_sql_query_t query = PGSQL_QUERY;

    query.sql = sql;
    query.length = (size_t)slprintf(sql, sizeof sql, "%s %s", verbs[call->detail],
                                    ZSTR_VAL(xp_driver_string(call, 1)));
    query.is_prepared = true;
    xp_sql_query_begin(&query);
    xp_sql_query_end(&query, run_with_values(call));
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {NULL, "pg_query", record_query, AS_TEXT},
        {NULL, "pg_exec", record_query, AS_TEXT},
        {NULL, "pg_query_params", record_query, WITH_PARAMETERS},
        {NULL, "pg_execute", record_query, BY_NAME},
        {NULL, "pg_send_query", record_query, AS_TEXT | SENT},
        {NULL, "pg_send_query_params", record_query, WITH_PARAMETERS | SENT},
        {NULL, "pg_send_execute", record_query, BY_NAME | SENT},
        {NULL, "pg_get_result", record_result, 0},
        {NULL, "pg_put_line", record_copying, 0},
        {NULL, "pg_end_copy", record_copying, 0},
        {NULL, "pg_prepare", record_prepare, 0},
        {NULL, "pg_send_prepare", record_prepare, 0},
        {NULL, "pg_insert", record_table_query, 0},
        {NULL, "pg_update", record_table_query, 1},
        {NULL, "pg_delete", record_table_query, 2},
        {NULL, "pg_select", record_table_query, 3},
        {NULL, "pg_copy_from", record_table_query, 4},
        {NULL, "pg_copy_to", record_table_query, 4},
    };

    get_error = xp_builtin_find("pg_result_error");
    XP_BUILTINS_WRAP(wrappings);
}

const xp_recorder_t xp_pgsql_recorder = {.install = install};
