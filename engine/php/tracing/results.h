/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_RESULTS_H
#define XP_PHP_TRACING_RESULTS_H

#include "engine/php/tracing/queries.h"

/*
 * The results of a query that come after the call that ran it: rows that are fetched one by one,
 * further result sets, and errors. The time that PHP waits for them is added to the query. What the
 * script does between two fetches is not.
 *
 * A query is found by its source: the address of the connection, statement or result object from
 * which the script fetches. The address is compared and never followed.
 */

/** Follow a query that has ended without an error. It replaces the source's earlier query. */
void xp_results_follow(const void *source, const xp_sql_query_t *query);

/** Follow a query that has only been sent. It runs until the end of the source's next fetch. */
void xp_results_await(const void *source, const xp_sql_query_t *query);

/** The source is about to be freed, or to run another query. */
void xp_results_forget(const void *source);

typedef struct {
    const void *source; /* NULL if it has no query that is followed */
    uint64_t start_ns;
    bool hides_values;
} xp_fetch_t;

/** Call these two around anything that may wait for a source. They are cheap enough for each row.
 */
xp_fetch_t xp_fetch_begin(const void *source);

/** @param error as for xp_sql_query_end() */
void xp_fetch_end(const xp_fetch_t *fetch, const char *error);

#endif
