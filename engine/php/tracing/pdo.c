/* SPDX-License-Identifier: Apache-2.0 */
/* The queries of PDO's drivers, apart from MySQL's, which mysql.c takes from mysqlnd. */
#include "engine/php/tracing/drivers.h"
#include "engine/php/tracing/uses.h"

#if __has_include(<ext/pdo/php_pdo_driver.h>)

#include <ext/pdo/php_pdo_driver.h>

#include "engine/base/ascii.h"

#define MAX_DRIVERS 8
#define ERROR_SIZE 512

/*
 * Rows are fetched through a statement's table of driver methods, also by `foreach`, which calls no
 * function. A statement is given a copy of that table, with our methods around the driver's.
 */
typedef struct {
    struct pdo_stmt_methods methods; /* first, so that a statement's pointer leads to this struct */
    const struct pdo_stmt_methods *original;
} timed_methods_t;

static timed_methods_t timed_methods[MAX_DRIVERS];

static const struct pdo_stmt_methods *original_of(const pdo_stmt_t *statement)
{
    return ((const timed_methods_t *)statement->methods)->original;
}

static bool is_failure(const pdo_error_type state)
{
    return state[0] != '\0' && strcmp(state, PDO_ERR_NONE) != 0;
}

/* The message of an error that PDO has not yet raised, and in its silent mode never will. */
static const char *ask_for_error(pdo_stmt_t *statement)
{
    static char message[ERROR_SIZE];
    zval details;

    array_init(&details);
    if (statement->dbh->methods->fetch_err) {
        statement->dbh->methods->fetch_err(statement->dbh, statement, &details);
    }
    /* The driver appends its error's number, and then its text. */
    const zval *text = zend_hash_index_find(Z_ARRVAL(details), 1);
    bool has_text = text && Z_TYPE_P(text) == IS_STRING;

    snprintf(message, sizeof message, "SQLSTATE[%.5s]%s%s", statement->error_code,
             has_text ? ": " : "", has_text ? Z_STRVAL_P(text) : "");
    zval_ptr_dtor(&details);
    return message;
}

/* A method returns 0 both at the end of the rows and on failure. */
static int end_fetch(const xp_fetch_t *fetch, pdo_stmt_t *statement, int result)
{
    bool has_failed = fetch->source && result == 0 && is_failure(statement->error_code);

    xp_fetch_end(fetch, has_failed ? ask_for_error(statement) : NULL);
    return result;
}

static int fetch_row(pdo_stmt_t *statement, enum pdo_fetch_orientation orientation,
                     zend_long offset)
{
    xp_fetch_t fetch = xp_fetch_begin(statement);

    return end_fetch(&fetch, statement,
                     original_of(statement)->fetcher(statement, orientation, offset));
}

static int next_rowset(pdo_stmt_t *statement)
{
    xp_fetch_t fetch = xp_fetch_begin(statement);

    return end_fetch(&fetch, statement, original_of(statement)->next_rowset(statement));
}

/* PostgreSQL's driver waits here for the server to drop the prepared statement. */
static int destroy_statement(pdo_stmt_t *statement)
{
    xp_fetch_t fetch = xp_fetch_begin(statement);
    int result = original_of(statement)->dtor(statement);

    xp_fetch_end(&fetch, NULL);
    xp_results_forget(statement);
    xp_statement_forget((uintptr_t)statement);
    return result;
}

static void time_methods(pdo_stmt_t *statement)
{
    const struct pdo_stmt_methods *original = statement->methods;

    if (!original || !original->fetcher || !original->dtor || original->fetcher == fetch_row) {
        return;
    }
    for (timed_methods_t *timed = timed_methods; timed < timed_methods + MAX_DRIVERS; timed++) {
        if (!timed->original || timed->original == original) {
            *timed = (timed_methods_t){*original, original};
            timed->methods.fetcher = fetch_row;
            timed->methods.next_rowset = original->next_rowset ? next_rowset : NULL;
            timed->methods.dtor = destroy_statement;
            statement->methods = &timed->methods;
            return;
        }
    }
}

/* The statement that query() or prepare() has returned, or NULL. */
static pdo_stmt_t *take_statement(const xp_wrapped_call_t *call)
{
    pdo_stmt_t *statement = xp_driver_result(call) ? Z_PDO_STMT_P(call->result) : NULL;

    if (statement) {
        time_methods(statement);
    }
    return statement;
}

static bool is_postgres(const pdo_dbh_t *database)
{
    return database && database->driver && strcmp(database->driver->driver_name, "pgsql") == 0;
}

/* @return false if the call is not for us to record */
static bool describe(xp_sql_query_t *query, const pdo_dbh_t *database)
{
    const char *driver = database && database->driver ? database->driver->driver_name : NULL;

    if (!driver || (strcmp(driver, "mysql") == 0 && xp_mysql_is_hooked())) {
        return false;
    }
    *query = (xp_sql_query_t){.driver = driver, .dialect = xp_sql_dialect_of(driver)};
    return true;
}

/* In PDO's silent mode, only the SQLSTATE tells without asking the driver. */
static const char *run_method(const xp_wrapped_call_t *call, const pdo_error_type state)
{
    static char message[sizeof "SQLSTATE[00000]"];
    const char *error = xp_driver_run(call);

    if (error && error[0] == '\0' && is_failure(state)) {
        snprintf(message, sizeof message, "SQLSTATE[%.5s]", state);
        return message;
    }
    return error;
}

/* The detail is 0 for SQL in the first argument, or 1 + an index of `fixed`. */
static void record_query(const xp_wrapped_call_t *call)
{
    static const char *const fixed[] = {"BEGIN", "COMMIT", "ROLLBACK"};
    const pdo_dbh_t *database = Z_PDO_DBH_P(&call->frame->This);
    xp_sql_query_t query;

    if (!describe(&query, database)) {
        xp_wrapped_run(call);
        return;
    }
    if (call->detail > 0) {
        query.sql = fixed[call->detail - 1];
        query.length = strlen(query.sql);
    } else {
        xp_driver_set_sql(&query, xp_driver_string(call, 1));
    }
    xp_sql_query_begin(&query);

    const char *error = run_method(call, database->error_code);

    xp_sql_query_end(&query, error);
    if (!error) {
        xp_results_follow(take_statement(call), &query);
    }
}

static void record_prepare(const xp_wrapped_call_t *call)
{
    const pdo_dbh_t *database = Z_PDO_DBH_P(&call->frame->This);
    xp_sql_query_t query;

    if (!describe(&query, database)) {
        xp_wrapped_run(call);
        return;
    }
    uint64_t start_us = xp_sql_prepare_begin();
    const char *error = run_method(call, database->error_code);

    if (error) {
        xp_driver_set_sql(&query, xp_driver_string(call, 1));
    } else {
        query.statement = (uintptr_t)take_statement(call);
    }
    xp_sql_prepare_end(&query, start_us, error);
}

/* MySQL's too: unless it is told otherwise, PDO puts the values into the SQL itself. */
static void learn_bound_values(const pdo_stmt_t *statement)
{
    const struct pdo_bound_param_data *bound;

    if (statement->bound_params) {
        ZEND_HASH_FOREACH_PTR(statement->bound_params, bound) {
            xp_uses_add_bound(&bound->parameter);
        }
        ZEND_HASH_FOREACH_END();
    }
}

static void record_execute(const xp_wrapped_call_t *call)
{
    const pdo_stmt_t *statement = Z_PDO_STMT_P(&call->frame->This);
    xp_sql_query_t query;

    if (!statement->query_string || !describe(&query, statement->dbh)) {
        xp_wrapped_run(call);
        if (EG(exception) || Z_TYPE_P(call->result) == IS_FALSE) {
            learn_bound_values(statement);
        }
        return;
    }
    xp_driver_set_sql(&query, statement->query_string);
    query.is_prepared = true;
    query.statement = (uintptr_t)statement;
    xp_results_forget(statement);
    xp_sql_query_begin(&query);

    const char *error = run_method(call, statement->error_code);

    if (error) {
        learn_bound_values(statement);
    }
    xp_sql_query_end(&query, error);
    if (!error) {
        xp_results_follow(statement, &query);
    }
}

/* PostgreSQL's driver asks the server. The others know the answer already. */
static void record_last_id(const xp_wrapped_call_t *call)
{
    const pdo_dbh_t *database = Z_PDO_DBH_P(&call->frame->This);
    xp_sql_query_t query;

    if (!describe(&query, database) || !is_postgres(database)) {
        xp_wrapped_run(call);
        return;
    }
    query.is_prepared = xp_frame_argument(call->frame, 1, IS_STRING) != NULL;
    query.sql = query.is_prepared ? "SELECT CURRVAL($1)" : "SELECT LASTVAL()";
    query.length = strlen(query.sql);
    xp_sql_query_begin(&query);
    xp_sql_query_end(&query, run_method(call, database->error_code));
}

/* PostgreSQL's driver builds the SQL inside, so only the table is known. */
static void record_copy(const xp_wrapped_call_t *call)
{
    const pdo_dbh_t *database = Z_PDO_DBH_P(&call->frame->This);
    xp_sql_query_t query;
    char sql[160];

    if (!describe(&query, database)) {
        xp_wrapped_run(call);
        return;
    }
    query.sql = sql;
    query.length =
        (size_t)slprintf(sql, sizeof sql, "COPY %s", ZSTR_VAL(xp_driver_string(call, 1)));
    query.is_prepared = true;
    xp_sql_query_begin(&query);
    xp_sql_query_end(&query, run_method(call, database->error_code));
}

/*
 * pgsqlCopyFromArray() and its like are in no class: a connection makes them when the script first
 * asks for one. So it is given a copy of PDO's object handlers, which wraps them as they are found.
 */
static const zend_object_handlers *pdo_handlers;
static zend_object_handlers postgres_handlers;

static zend_function *find_method(zend_object **object, zend_string *name, const zval *key)
{
    static const xp_wrapping_t copying = {"pdo", "pgsqlcopy", record_copy, 0};
    zend_function *method = pdo_handlers->get_method(object, name, key);

    if (method && method->type == ZEND_INTERNAL_FUNCTION &&
        xp_starts_with(ZSTR_VAL(name), ZSTR_LEN(name), copying.name)) {
        xp_builtin_wrap_unlisted(&method->internal_function, &copying);
    }
    return method;
}

static void watch_connection(const xp_wrapped_call_t *call)
{
    xp_wrapped_run(call);

    zend_object *object =
        Z_TYPE(call->frame->This) == IS_OBJECT ? Z_OBJ(call->frame->This) : xp_driver_result(call);

    if (!object || EG(exception) || !is_postgres(php_pdo_dbh_fetch_inner(object))) {
        return;
    }
    if (!pdo_handlers) {
        pdo_handlers = object->handlers;
        postgres_handlers = *pdo_handlers;
        postgres_handlers.get_method = find_method;
    }
    if (object->handlers == pdo_handlers) {
        object->handlers = &postgres_handlers;
    }
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {"pdo", "query", record_query, 0},
        {"pdo", "exec", record_query, 0},
        {"pdo", "begintransaction", record_query, 1},
        {"pdo", "commit", record_query, 2},
        {"pdo", "rollback", record_query, 3},
        {"pdo", "prepare", record_prepare, 0},
        {"pdostatement", "execute", record_execute, 0},
        {"pdo", "lastinsertid", record_last_id, 0},
        {"pdo", "__construct", watch_connection, 0},
        {"pdo", "connect", watch_connection, 0},
        {"pdo\\pgsql", "copyfromarray", record_copy, 0},
        {"pdo\\pgsql", "copyfromfile", record_copy, 0},
        {"pdo\\pgsql", "copytoarray", record_copy, 0},
        {"pdo\\pgsql", "copytofile", record_copy, 0},
    };

    pdo_handlers = NULL; /* PDO may have been loaded anew. */
    XP_BUILTINS_WRAP(wrappings);
}

const xp_recorder_t xp_pdo_recorder = {.install = install};

#else

const xp_recorder_t xp_pdo_recorder = {0};

#endif
