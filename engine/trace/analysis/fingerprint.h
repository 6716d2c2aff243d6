/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_FINGERPRINT_H
#define XP_TRACE_ANALYSIS_FINGERPRINT_H

#include <apr_pools.h>

/* What stays the same when one statement, call or error recurs with other values. */

/** Longer fingerprints are cut. */
#define XP_FINGERPRINT_SIZE 2048

/**
 * Literals and placeholders become ?, lists of them and rows of VALUES become one (?), comments go
 * and white space shrinks.
 * @param driver such as mysql; it decides how quotes are read
 */
const char *xp_fingerprint_sql(const char *sql, const char *driver, apr_pool_t *pool);

/** The message's first line, with each number as N and each quoted string as "?". */
const char *xp_fingerprint_message(const char *message, apr_pool_t *pool);

/** The URL's host, with its port if it has one, in lower case. */
const char *xp_url_host(const char *url, apr_pool_t *pool);

/** Where the path begins in a whole or a relative URL. */
const char *xp_url_path(const char *url);

#endif
