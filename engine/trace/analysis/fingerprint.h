/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_FINGERPRINT_H
#define XP_TRACE_ANALYSIS_FINGERPRINT_H

#include "engine/trace/trace.h"

/* What stays the same when one statement, call or error recurs with other values. */

/** xp_sql_fingerprint() of a query, in the dialect in which it was sent. */
const char *xp_fingerprint_sql(const xp_trace_call_t *query, apr_pool_t *pool);

/** The message's first line, with each number as N and each quoted string as "?". */
const char *xp_fingerprint_message(const char *message, apr_pool_t *pool);

#endif
