/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_EXPLAIN_REASON_H
#define XP_WATCH_EXPLAIN_REASON_H

#include "engine/encoding/json.h"
#include "engine/watch/explain/period.h"

/* Why an endpoint differs between two periods. Incidents and deploys' verdicts both ask this. */

#define XP_MAX_EXAMPLES 3

typedef struct {
    const xp_period_t *before; /* Only for a change in time. */
    const xp_period_t *after;

    json_t *cause;        /* {function, file, line, component}, or null. The pool frees it. */
    const char *clause;   /* Such as "340 ms of that is new queries from f, a.php:8"; or "". */
    int64_t explained_us; /* How much the cause's time changed, for each request. */

    /* Equal for changes that have the same cause; 0 if unknown. */
    uint64_t code_key;
    uint64_t dependency_key; /* A database, a cache or a remote host that became slower. */
    bool is_in_php;          /* Most of the change is time in PHP itself. */

    const char *endpoint;      /* Where nearly all failures were; "" if they were spread. */
    json_t *examples;          /* Trace ids: a typical one first. */
    json_t *differences;       /* As /api/differences has them. */
    xp_profile_t *profiles[2]; /* Before and after, for a change in time. */
} xp_reason_t;

/** A reason that says nothing. */
xp_reason_t xp_reason_unknown(apr_pool_t *pool);

/** For an endpoint that became slower or faster. */
xp_reason_t xp_reason_of_time(const xp_source_t *source, xp_scope_t before, xp_scope_t after);

/** What the failed traces of `during` have, and the traces of `other` mostly lack. */
xp_reason_t xp_reason_of_failures(const xp_source_t *source, xp_scope_t other, xp_scope_t during);

/** For an error or a finding of the period: where it is, and an example. */
xp_reason_t xp_reason_of_group(const xp_period_t *period, const xp_group_sum_t *sum,
                               apr_pool_t *pool);

/** The parameters with which /api/flamegraph and the dashboard compare the two scopes. */
json_t *xp_json_comparison(xp_scope_t before, xp_scope_t after);

#endif
