/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_ENDPOINTS_H
#define XP_SERVICES_ENDPOINTS_H

#include <apr_hash.h>

#include "engine/trace/trace.h"

/* The collector's endpoint table (endpoint_table.h), and its file in the state directory. */

/* On the work thread. */

/** Load the table. It lasts as long as the pool. */
void xp_endpoints_open(const char *state_dir, apr_pool_t *pool);

/** Learn from the trace, and give it its endpoint. */
void xp_endpoints_name(xp_trace_t *trace);

/** Call it before each commit. Unless it is urgent or regroups, news waits up to a minute. */
void xp_endpoints_save(bool is_urgent, apr_pool_t *scratch);

/** xp_endpoint_table_forget(), in the file too. */
apr_status_t xp_endpoints_forget(const uint64_t *names, size_t count, apr_pool_t *scratch);

/* In any process. */

/** Maps each name that has been regrouped to its new one. */
apr_hash_t *xp_endpoints_read_renames(const char *state_dir, apr_pool_t *pool);

#endif
