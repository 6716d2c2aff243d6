/* SPDX-License-Identifier: Apache-2.0 */
/* The queries of the SQLite3 class. SQLite does most of its work while the rows are fetched. */
#include "engine/php/tracing/drivers.h"
#include "engine/php/tracing/errors.h"
#include "engine/php/tracing/uses.h"

#define SQLITE_QUERY                                                                               \
    {                                                                                              \
        .driver = "sqlite", .dialect = XP_SQL_SQLITE                                               \
    }

/* The extension installs no header. These mirror php_sqlite3_structs.h, from PHP 7.0 to 8.5. */
typedef struct {
    zend_long number;
    zend_string *name;
    zend_long type;
    zval value;
} bound_t;

typedef struct {
    HashTable *bound; /* of bound_t, or NULL */
    zend_object object;
} statement_end_t;

static void learn_bound_values(const zend_object *object)
{
    const statement_end_t *statement =
        (const statement_end_t *)((const char *)object - offsetof(statement_end_t, object));
    const bound_t *bound;

    if (PHP_VERSION_ID < 80600 && statement->bound) {
        ZEND_HASH_FOREACH_PTR(statement->bound, bound) {
            xp_uses_add_bound(&bound->value);
        }
        ZEND_HASH_FOREACH_END();
    }
}

static void run_query(const xp_wrapped_call_t *call, xp_sql_query_t *query)
{
    xp_sql_query_begin(query);

    /* A function also returns false if its result is not used. A failure always has a message. */
    const char *error = xp_driver_run(call);
    bool has_failed = error && error[0] != '\0';

    if (has_failed && query->is_prepared) {
        learn_bound_values(Z_OBJ(call->frame->This));
    }
    xp_sql_query_end(query, has_failed ? error : NULL);
    if (!error) {
        xp_results_follow(xp_driver_result(call), query);
    }
}

static void record_query(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = SQLITE_QUERY;

    xp_driver_set_sql(&query, xp_driver_string(call, 1));
    run_query(call, &query);
}

static void record_prepare(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = SQLITE_QUERY;
    uint64_t start_us = xp_sql_prepare_begin();
    const char *error = xp_driver_run(call);

    xp_driver_set_sql(&query, xp_driver_string(call, 1));
    query.statement = (uintptr_t)xp_driver_result(call);
    xp_sql_prepare_end(&query, start_us, error);
}

static void record_execute(const xp_wrapped_call_t *call)
{
    xp_sql_query_t query = SQLITE_QUERY;

    query.is_prepared = true;
    query.statement = (uintptr_t)Z_OBJ(call->frame->This);
    run_query(call, &query);
}

static void record_fetch(const xp_wrapped_call_t *call)
{
    xp_fetch_t fetch = xp_fetch_begin(Z_OBJ(call->frame->This));

    /* False is the end of the rows. Only a warning or an exception tells of a failure. */
    xp_errors_listen();
    xp_wrapped_run(call);
    xp_fetch_end(&fetch, xp_errors_heard());
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {"sqlite3", "exec", record_query, 0},
        {"sqlite3", "query", record_query, 0},
        {"sqlite3", "querysingle", record_query, 0},
        {"sqlite3", "prepare", record_prepare, 0},
        {"sqlite3stmt", "execute", record_execute, 0},
        {"sqlite3result", "fetcharray", record_fetch, 0},
    };

    XP_BUILTINS_WRAP(wrappings);
}

const xp_recorder_t xp_sqlite_recorder = {.install = install};
