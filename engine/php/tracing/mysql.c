/* SPDX-License-Identifier: Apache-2.0 */
/*
 * MySQL's queries, taken in mysqlnd's method tables. There every statement passes, whichever of
 * mysqli's and PDO's many functions sent it.
 */
#include "engine/php/tracing/results.h"
#include "engine/php/tracing/uses.h"

#if __has_include(<ext/mysqlnd/mysqlnd.h>)

#include <dlfcn.h>

#include <ext/mysqlnd/mysqlnd.h>
#include <ext/mysqlnd/mysqlnd_ext_plugin.h>

#include "engine/sql/mode.h"

/* MariaDB sets this bit of its status. MySQL has none for that mode. */
#define MARIADB_STATUS_ANSI_QUOTES 0x8000

#define MAX_ANSI_SESSIONS 16

typedef MYSQLND_CLASS_METHODS_TYPE(mysqlnd_conn_data) connection_methods_t;
typedef MYSQLND_CLASS_METHODS_TYPE(mysqlnd_stmt) statement_methods_t;
typedef MYSQLND_CLASS_METHODS_TYPE(mysqlnd_res) result_methods_t;

/* A new connection may get the address of a freed one, but the server gives it another id. */
typedef struct {
    const MYSQLND_CONN_DATA *connection; /* NULL for none; compared, never followed */
    uint64_t id;
} session_t;

static bool is_hooked;
static connection_methods_t connection_originals;
static statement_methods_t statement_originals;
static result_methods_t result_originals;

static struct {
    bool is_in_query;
    size_t ansi_count;
    session_t ansi_sessions[MAX_ANSI_SESSIONS]; /* known in this run to have ANSI_QUOTES */
} run;

static bool is_mariadb(const MYSQLND_CONN_DATA *connection)
{
    return connection->server_version && strstr(connection->server_version, "MariaDB");
}

static session_t *find_ansi_session(const MYSQLND_CONN_DATA *connection)
{
    for (size_t i = 0; i < run.ansi_count; i++) {
        if (run.ansi_sessions[i].connection == connection &&
            run.ansi_sessions[i].id == connection->thread_id) {
            return &run.ansi_sessions[i];
        }
    }
    return NULL;
}

static void set_ansi_quotes(const MYSQLND_CONN_DATA *connection, bool is_on)
{
    session_t *session = find_ansi_session(connection);

    if (session && !is_on) {
        *session = run.ansi_sessions[--run.ansi_count];
    } else if (!session && is_on && run.ansi_count < MAX_ANSI_SESSIONS && !is_mariadb(connection)) {
        run.ansi_sessions[run.ansi_count++] = (session_t){connection, connection->thread_id};
    }
}

/* Of statements that failed, some may still have run. In doubt, double quotes hold strings. */
static void follow_mode(const MYSQLND_CONN_DATA *connection, xp_sql_dialect_t dialect,
                        const char *sql, size_t length, bool has_run)
{
    bool is_on = sql && xp_sql_leaves_ansi_quotes(dialect, sql, length);

    if (connection && (has_run || !is_on)) {
        set_ansi_quotes(connection, is_on);
    }
}

static xp_sql_query_t query_on(const MYSQLND_CONN_DATA *connection, const char *sql, size_t length)
{
    unsigned status =
        connection && connection->upsert_status ? connection->upsert_status->server_status : 0;
    bool has_ansi_quotes = (status & MARIADB_STATUS_ANSI_QUOTES && is_mariadb(connection)) ||
                           (connection && find_ansi_session(connection));

    return (xp_sql_query_t){
        .driver = "mysql",
        .dialect =
            xp_sql_mysql_dialect(has_ansi_quotes, status & SERVER_STATUS_NO_BACKSLASH_ESCAPES),
        .sql = sql,
        .length = length,
    };
}

/*
 * MySQL has accepted the query. That may show a mode which no statement has set, such as the
 * server's default. Before it is accepted, its double quotes might hold a secret.
 * @return whether this changed the query's dialect
 */
static bool learn_mode(const MYSQLND_CONN_DATA *connection, xp_sql_query_t *query)
{
    if (!(query->dialect & XP_SQL_DOUBLE_QUOTED_STRINGS) || !connection || is_mariadb(connection) ||
        !xp_sql_needs_ansi_quotes(query->dialect, query->sql, query->length)) {
        return false;
    }
    query->dialect &= ~(xp_sql_dialect_t)XP_SQL_DOUBLE_QUOTED_STRINGS;
    set_ansi_quotes(connection, true);
    return true;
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

    xp_results_forget(connection);
    xp_sql_query_begin(&query);
    run.is_in_query = true;
    enum_func_status status = connection_originals.query(connection, sql, length);
    run.is_in_query = false;
    if (status == PASS && learn_mode(connection, &query)) {
        xp_activity_describe_again(&query.activity);
    }
    xp_sql_query_end(&query, error_of(connection->error_info, status));
    follow_mode(connection, query.dialect, sql, length, status == PASS);
    if (status == PASS) {
        xp_results_follow(connection, &query);
    }
    return status;
}

/* On its own, this sends a query with MYSQLI_ASYNC. */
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

    follow_mode(connection, query.dialect, sql, length, false);
    if (status == PASS) {
        xp_results_await(connection, &query);
    } else {
        xp_sql_query_end(&query, error_of(connection->error_info, status));
    }
    return status;
}

/* The server starts a new session, in its default mode. */
static enum_func_status change_user(MYSQLND_CONN_DATA *const connection, const char *user,
                                    const char *password, const char *database, bool is_silent,
                                    size_t password_length)
{
    set_ansi_quotes(connection, false);
    return connection_originals.change_user(connection, user, password, database, is_silent,
                                            password_length);
}

static enum_func_status prepare(MYSQLND_STMT *const statement, const char *const sql,
                                const size_t length)
{
    if (!xp_run.is_recording || !statement || !statement->data) {
        return statement_originals.prepare(statement, sql, length);
    }
    xp_sql_query_t query = query_on(statement->data->conn, sql, length);
    uint64_t start_us = xp_sql_prepare_begin();

    xp_blocking_begin();
    enum_func_status status = statement_originals.prepare(statement, sql, length);
    xp_blocking_end();
    if (status == PASS && statement->data) {
        learn_mode(statement->data->conn, &query);
    }
    query.statement = (uintptr_t)statement;
    xp_sql_prepare_end(&query, start_us,
                       error_of(statement->data ? statement->data->error_info : NULL, status));
    return status;
}

static enum_func_status execute(MYSQLND_STMT *const statement)
{
    if (!xp_run.is_recording || !statement || !statement->data) {
        return statement_originals.execute(statement);
    }
    xp_sql_query_t query = query_on(statement->data->conn, NULL, 0);
    xp_sql_dialect_t dialect = query.dialect;
    size_t length;

    query.is_prepared = true;
    query.statement = (uintptr_t)statement;
    xp_results_forget(statement->data);
    xp_sql_query_begin(&query);
    enum_func_status status = statement_originals.execute(statement);
    const MYSQLND_PARAM_BIND *bound = status == PASS ? NULL : statement->data->param_bind;

    for (unsigned i = 0; bound && i < statement->data->param_count; i++) {
        xp_uses_add_bound(&bound[i].zv);
    }
    xp_sql_query_end(&query, error_of(statement->data->error_info, status));

    const char *sql = xp_statement_sql(&length, query.statement);

    follow_mode(statement->data->conn, dialect, sql, length, status == PASS);
    if (status == PASS) {
        xp_results_follow(statement->data, &query);
    }
    return status;
}

/* This reads the rows that the script has left, so the query is followed until after it. */
static enum_func_status destroy_statement(MYSQLND_STMT *const statement, bool is_implicit)
{
    const void *source = statement ? statement->data : NULL;
    zend_ulong key = (uintptr_t)statement;
    enum_func_status status = statement_originals.dtor(statement, is_implicit);

    xp_results_forget(source);
    xp_statement_forget(key);
    return status;
}

/* Results come from a prepared statement if there is one, and otherwise from the connection. */
static const void *source_of(const MYSQLND_STMT_DATA *statement,
                             const MYSQLND_CONN_DATA *connection)
{
    return statement ? (const void *)statement : connection;
}

/* The start of a result: that of an asynchronous query, or a further one of CALL or multi_query. */
static enum_func_status read_header(MYSQLND_CONN_DATA *connection, MYSQLND_STMT *statement)
{
    xp_fetch_t fetch = xp_fetch_begin(source_of(statement ? statement->data : NULL, connection));
    enum_func_status status =
        connection_originals.query_read_result_set_header(connection, statement);

    xp_fetch_end(&fetch, error_of(connection->error_info, status));
    return status;
}

/* All the rows of a buffered result. */
static enum_func_status store_rows(MYSQLND_CONN_DATA *const connection, MYSQLND_RES *result,
                                   MYSQLND_RES_METADATA *metadata, MYSQLND_ROW_BUFFER **rows,
                                   bool is_binary)
{
    const MYSQLND_RES_BUFFERED *stored = result->stored_data;
    xp_fetch_t fetch = xp_fetch_begin(source_of(stored ? stored->stmt : NULL, connection));
    enum_func_status status =
        result_originals.store_result_fetch_data(connection, result, metadata, rows, is_binary);
    bool has_own_error = stored && stored->error_info.error_no != 0;

    xp_fetch_end(&fetch,
                 error_of(has_own_error ? &stored->error_info : connection->error_info, status));
    return status;
}

/* One row. That of a buffered result is already in memory. */
static enum_func_status fetch_row(MYSQLND_RES *result, zval **row, const unsigned flags,
                                  bool *has_fetched)
{
    const MYSQLND_CONN_DATA *connection = result->conn;

    if (!result->unbuf || result->unbuf->eof_reached || !connection) {
        return result_originals.fetch_row(result, row, flags, has_fetched);
    }
    xp_fetch_t fetch = xp_fetch_begin(source_of(result->unbuf->stmt, connection));
    enum_func_status status = result_originals.fetch_row(result, row, flags, has_fetched);

    /* mysqlnd also fails at the end of a cursor's rows, but then gives no error. */
    xp_fetch_end(&fetch, status != PASS && connection->error_info->error_no != 0
                             ? connection->error_info->error
                             : NULL);
    return status;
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
    result_methods_t *result = tables->result.get();

    connection_originals = *connection;
    statement_originals = *statement;
    result_originals = *result;
    connection->query = run_query;
    connection->send_query = send_query;
    connection->query_read_result_set_header = read_header;
    connection->change_user = change_user;
    statement->prepare = prepare;
    statement->execute = execute;
    statement->dtor = destroy_statement;
    result->store_result_fetch_data = store_rows;
    result->fetch_row = fetch_row;
}

static void uninstall(void)
{
    const struct st_mysqlnd_plugin_methods_xetters *tables = is_hooked ? find_tables() : NULL;

    if (tables) {
        *tables->connection_data.get() = connection_originals;
        *tables->statement.get() = statement_originals;
        *tables->result.get() = result_originals;
    }
    is_hooked = false;
}

static void begin(void)
{
    run.is_in_query = false;
    run.ansi_count = 0;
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
