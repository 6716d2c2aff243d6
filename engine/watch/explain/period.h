/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_EXPLAIN_PERIOD_H
#define XP_WATCH_EXPLAIN_PERIOD_H

#include "engine/store/store.h"

/* Reads the traces of one stretch of time, to compare them with those of another. */

/** The store, and how long reading it may take in all. Results are in the pool. */
typedef struct {
    const xp_store_t *store;
    xp_store_config_t config;
    uint64_t deadline_ns;
    apr_pool_t *pool;
    bool *has_failed; /* Set if a period or its profile cannot be read. May be NULL. */
} xp_source_t;

/** Which traces. The times are as in xp_selection_t. */
typedef struct {
    const char *filter;
    int64_t origin;
    int64_t after_us;
    int64_t before_us;
} xp_scope_t;

/** The filter for a site, which is "" for none, and for an endpoint unless that is "". */
const char *xp_filter_of(const char *vhost, const char *endpoint, apr_pool_t *pool);

/** The traces of one endpoint or job. */
typedef struct {
    const char *vhost;
    const char *endpoint;
    int64_t traces;
    int64_t requests; /* By the traces' weights, as all below. */
    int64_t failures;
    int64_t failed_traces;

    /* Those that PHP answered without failing. Others end early, and would hide a slowdown. */
    xp_stats_t timed;
    int64_t timed_traces;
    int64_t queries;
} xp_tally_t;

typedef struct {
    xp_trace_id_t id;
    int64_t duration_us;
    int64_t status;
    bool is_timed;
    bool has_failed;
    xp_tally_t *tally;
} xp_run_entry_t;

typedef struct {
    xp_scope_t scope; /* Narrowed to what was read, if there was more. */
    xp_tally_t total;
    apr_array_header_t *tallies; /* xp_tally_t * */
    xp_idmap_t places;
    apr_array_header_t *runs; /* xp_run_entry_t, newest first */
    xp_aggregate_t *sums;     /* Its groups only. */
    bool is_incomplete;       /* The store could not be read. */
} xp_period_t;

typedef enum {
    XP_GROUPS_OF_TROUBLE, /* Only of traces with an error or a finding, which is quicker. */
    XP_GROUPS_OF_ALL,
} xp_groups_wanted_t;

/** The newest traces of the scope, up to a limit. */
xp_period_t *xp_period_read(const xp_source_t *source, xp_scope_t scope, int limit,
                            xp_groups_wanted_t groups);

/** The same endpoint in another period, or NULL. */
const xp_tally_t *xp_period_tally(const xp_period_t *period, const xp_tally_t *like);

/** A standard score that chance exceeds once in 2,000 endpoints. */
#define XP_MIN_Z 3.5

/** @return 1 if the endpoint has clearly become slower, -1 if clearly faster, and otherwise 0 */
int xp_tally_trend(const xp_tally_t *before, const xp_tally_t *after);

/** The same group in another period, wherever its line has moved to. It is empty if absent. */
xp_group_sum_t xp_period_group(const xp_period_t *period, const xp_group_t *like);

/** The timed run that is this far from the fastest (0) to the slowest (100), or NULL. */
const xp_run_entry_t *xp_period_run(const xp_period_t *period, int percent, apr_pool_t *scratch);

/** The samples of the period's timed traces. It is empty if they cannot be read. */
xp_profile_t *xp_period_profile(const xp_period_t *period, const xp_source_t *source);

/** NULL if the trace cannot be read. */
xp_trace_t *xp_source_load(const xp_source_t *source, const xp_trace_id_t *id);

#endif
