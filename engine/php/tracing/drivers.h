/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_DRIVERS_H
#define XP_PHP_TRACING_DRIVERS_H

#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/results.h"

/* Helpers for the database drivers that are recorded by wrapping their functions. */

/**
 * The `nth` string among the arguments, from 1, or an empty one. An object that will become a
 * string counts as an empty one, because only PHP may convert it.
 */
const zend_string *xp_driver_string(const xp_wrapped_call_t *call, int nth);

static inline void xp_driver_set_sql(xp_sql_query_t *query, const zend_string *sql)
{
    query->sql = ZSTR_VAL(sql);
    query->length = ZSTR_LEN(sql);
}

/**
 * Run a function that fails by returning false or by throwing.
 * @return NULL on success; otherwise the message of its warning or exception, or ""
 */
const char *xp_driver_run(const xp_wrapped_call_t *call);

/** The object that the call has returned, or NULL. */
static inline zend_object *xp_driver_result(const xp_wrapped_call_t *call)
{
    return Z_TYPE_P(call->result) == IS_OBJECT ? Z_OBJ_P(call->result) : NULL;
}

#endif
