/* SPDX-License-Identifier: Apache-2.0 */
/*
 * MySQL's queries, taken in mysqlnd's method tables. There every statement passes, whichever of
 * mysqli's and PDO's many functions sent it.
 */
#include "engine/php/tracing/queries.h"

#if __has_include(<ext/mysqlnd/mysqlnd.h>)

#include <dlfcn.h>

#include <ext/mysqlnd/mysqlnd.h>
#include <ext/mysqlnd/mysqlnd_ext_plugin.h>

#define MAX_ASYNCHRONOUS 16

typedef MYSQLND_CLASS_METHODS_TYPE(mysqlnd_conn_data) connection_methods_t;
typedef MYSQLND_CLASS_METHODS_TYPE(mysqlnd_stmt) statement_methods_t;

typedef struct {
    const MYSQLND_CONN_DATA *connection; /* NULL for none; compared, never followed */
    xp_sql_query_t query;
} detached_t;

static bool is_hooked;
static connection_methods_t connection_originals;
static statement_methods_t statement_originals;

static struct {
    bool is_in_query;
    detached_t latest; /* whose rows may yet be fetched */
    detached_t asynchronous[MAX_ASYNCHRONOUS];
} run;

static xp_sql_query_t query_on(const MYSQLND_CONN_DATA *connection, const char *sql, size_t length)
{
    bool has_no_escapes =
        connection && connection->upsert_status &&
        connection->upsert_status->server_status & SERVER_STATUS_NO_BACKSLASH_ESCAPES;

    return (xp_sql_query_t){
        .driver = "mysql",
        .dialect = has_no_escapes ? XP_SQL_SQLITE : XP_SQL_MYSQL,
        .sql = sql,
        .length = length,
    };
}

static const char *error_of(const MYSQLND_ERROR_INFO *info, enum_func_status status)
{
    if (status == PASS) {
        return NULL;
    }
    return info ? info->error : "";
}

static enum_func_status run_query(MYSQLND_CONN_DATA *connection, const char *const sql,
                                  const size_t length)
{
    if (!xp_run.is_recording) {
        return connection_originals.query(connection, sql, length);
    }
    xp_sql_query_t query = query_on(connection, sql, length);

    xp_sql_query_begin(&query);
    run.is_in_query = true;
    enum_func_status status = connection_originals.query(connection, sql, length);
    run.is_in_query = false;
    xp_sql_query_end(&query, error_of(connection->error_info, status));
    xp_sql_query_detach(&query);
    run.latest = (detached_t){status == PASS ? connection : NULL, query};
    return status;
}

/* Fetching the rows is part of the query's time. */
static MYSQLND_RES *store_result(MYSQLND_CONN_DATA *const connection)
{
    MYSQLND_RES *result = connection_originals.store_result(connection);

    if (xp_run.is_recording && run.latest.connection == connection) {
        run.latest.connection = NULL;
        xp_sql_query_end(&run.latest.query, !result && connection->error_info->error_no != 0
                                                ? connection->error_info->error
                                                : NULL);
    }
    return result;
}

static detached_t *find_asynchronous(const MYSQLND_CONN_DATA *connection)
{
    for (size_t i = 0; i < MAX_ASYNCHRONOUS; i++) {
        if (run.asynchronous[i].connection == connection) {
            return &run.asynchronous[i];
        }
    }
    return NULL;
}

static enum_func_status send_query(MYSQLND_CONN_DATA *connection, const char *const sql,
                                   const size_t length, zval *on_read, zval *on_error)
{
    if (!xp_run.is_recording || run.is_in_query) {
        return connection_originals.send_query(connection, sql, length, on_read, on_error);
    }
    xp_sql_query_t query = query_on(connection, sql, length);

    xp_sql_query_begin(&query);
    enum_func_status status =
        connection_originals.send_query(connection, sql, length, on_read, on_error);
    detached_t *place = find_asynchronous(NULL);

    if (status == PASS && place) {
        xp_sql_query_detach(&query);
        *place = (detached_t){connection, query};
    } else {
        xp_sql_query_end(&query, error_of(connection->error_info, status));
    }
    return status;
}

static enum_func_status reap_query(MYSQLND_CONN_DATA *connection)
{
    detached_t *sent =
        xp_run.is_recording && !run.is_in_query ? find_asynchronous(connection) : NULL;

    if (!sent) {
        return connection_originals.reap_query(connection);
    }
    xp_blocking_begin();
    enum_func_status status = connection_originals.reap_query(connection);
    sent->connection = NULL;
    xp_sql_query_end(&sent->query, error_of(connection->error_info, status));
    return status;
}

static enum_func_status prepare(MYSQLND_STMT *const statement, const char *const sql,
                                const size_t length)
{
    if (!xp_run.is_recording || !statement || !statement->data) {
        return statement_originals.prepare(statement, sql, length);
    }
    xp_sql_query_t query = query_on(statement->data->conn, sql, length);

    xp_sql_prepare_begin();
    xp_blocking_begin();
    enum_func_status status = statement_originals.prepare(statement, sql, length);
    xp_blocking_end();
    xp_sql_prepare_end(&query,
                       statement->data ? error_of(statement->data->error_info, status) : NULL);

    if (xp_run.is_recording && status == PASS) {
        xp_statement_remember((uintptr_t)statement, sql, length);
    }
    return status;
}

static enum_func_status execute(MYSQLND_STMT *const statement)
{
    if (!xp_run.is_recording || !statement || !statement->data) {
        return statement_originals.execute(statement);
    }
    xp_sql_query_t query = query_on(statement->data->conn, NULL, 0);

    run.latest.connection = NULL;
    xp_statement_begin(&query, (uintptr_t)statement);
    enum_func_status status = statement_originals.execute(statement);
    xp_sql_query_end(&query, error_of(statement->data->error_info, status));
    return status;
}

static enum_func_status destroy_statement(MYSQLND_STMT *const statement, bool is_implicit)
{
    xp_statement_forget((uintptr_t)statement);
    return statement_originals.dtor(statement, is_implicit);
}

/* Looked up, not linked: mysqlnd may be absent, or loaded after us, or unloaded before us. */
static const struct st_mysqlnd_plugin_methods_xetters *find_tables(void)
{
    const zend_module_entry *module =
        zend_hash_str_find_ptr(&module_registry, ZEND_STRL("mysqlnd"));

    return module ? dlsym(module->handle ? module->handle : RTLD_DEFAULT,
                          "mysqlnd_plugin_methods_xetters")
                  : NULL;
}

static void install(void)
{
    const struct st_mysqlnd_plugin_methods_xetters *tables = find_tables();

    is_hooked = tables != NULL;
    if (!tables) {
        return;
    }
    connection_methods_t *connection = tables->connection_data.get();
    statement_methods_t *statement = tables->statement.get();

    connection_originals = *connection;
    statement_originals = *statement;
    connection->query = run_query;
    connection->store_result = store_result;
    connection->send_query = send_query;
    connection->reap_query = reap_query;
    statement->prepare = prepare;
    statement->execute = execute;
    statement->dtor = destroy_statement;
}

static void uninstall(void)
{
    const struct st_mysqlnd_plugin_methods_xetters *tables = is_hooked ? find_tables() : NULL;

    if (tables) {
        *tables->connection_data.get() = connection_originals;
        *tables->statement.get() = statement_originals;
    }
    is_hooked = false;
}

static void begin(void)
{
    run.is_in_query = false;
    run.latest.connection = NULL;
    for (size_t i = 0; i < MAX_ASYNCHRONOUS; i++) {
        run.asynchronous[i].connection = NULL;
    }
}

bool xp_mysql_is_hooked(void)
{
    return is_hooked;
}

const xp_recorder_t xp_mysql_recorder = {
    .install = install, .begin = begin, .uninstall = uninstall};

#else

bool xp_mysql_is_hooked(void)
{
    return false;
}

const xp_recorder_t xp_mysql_recorder = {0};

#endif
