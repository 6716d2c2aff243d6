/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_FINGERPRINT_H
#define XP_TRACE_ANALYSIS_FINGERPRINT_H

#include <apr_pools.h>

/* What stays the same when one statement, call or error recurs with other values. */

/** xp_sql_fingerprint() in the pool. @param driver decides how quotes are read */
const char *xp_fingerprint_sql(const char *sql, const char *driver, apr_pool_t *pool);

/** The message's first line, with each number as N and each quoted string as "?". */
const char *xp_fingerprint_message(const char *message, apr_pool_t *pool);

#endif
