/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_TOTALS_AGGREGATE_H
#define XP_TRACE_TOTALS_AGGREGATE_H

#include <apr_hash.h>

#include "engine/trace/totals/stats.h"
#include "engine/base/idmap.h"

/** The endpoint that takes the requests of those beyond the limits. */
#define XP_OTHER_ENDPOINTS "(other)"

enum {
    XP_AGGREGATE_MAX_ENDPOINTS = 5000,
    XP_AGGREGATE_MAX_GROUPS = 20000, /* of each kind */
    XP_AGGREGATE_MAX_LATE = 5000,    /* more of either, if they come later and are costly */
    XP_AGGREGATE_MAX_STORED = 500,   /* endpoints, and groups of each kind: the costliest */
};

/** The cost that a new row must exceed to enter a list that is past its limit. */
typedef struct {
    int64_t cost;
    int row_count; /* the list's length when the cost was worked out */
} xp_entry_cost_t;

/** The costliest trace of a set; among equals, the latest. */
typedef struct {
    xp_trace_id_t id;
    int64_t cost_us;
    int64_t start_us;
} xp_example_t;

typedef struct {
    const char *name;
    xp_stats_t stats;
    xp_example_t example;
} xp_endpoint_sum_t;

typedef struct {
    xp_group_t group; /* with the example's message and location */
    int64_t traces;
    xp_example_t example;
} xp_group_sum_t;

typedef struct {
    int64_t start; /* Unix seconds, a multiple of the step */
    xp_stats_t stats;
} xp_step_sum_t;

/**
 * What the overview shows of a set of traces. It is built from digests, from stored aggregates
 * (rollups), or both, by one thread, and copies what it keeps into its pool.
 */
typedef struct {
    apr_pool_t *pool;
    int64_t step;    /* seconds */
    bool sampled;    /* Some trace stood for several requests, so the figures are estimates. */
    bool incomplete; /* Traces of the window were lost, and no other stands for them. */

    /* If set, a rollup's example that is no longer stored gives way to any that is. */
    bool (*is_stored)(const xp_example_t *example, void *store);
    void *store;

    /* If set, it maps endpoints to the names under which they count (endpoint_table.h). */
    apr_hash_t *renames;

    apr_array_header_t *steps;                       /* xp_step_sum_t, in no order */
    apr_array_header_t *endpoints;                   /* xp_endpoint_sum_t */
    apr_array_header_t *groups[XP_GROUP_KIND_COUNT]; /* xp_group_sum_t; no annotations */

    xp_idmap_t step_places;
    xp_idmap_t endpoint_places;
    xp_idmap_t group_places;
    xp_entry_cost_t endpoint_entry;
    xp_entry_cost_t group_entry[XP_GROUP_KIND_COUNT];
} xp_aggregate_t;

/** The step of a rollup. Stored aggregates can be absorbed only into multiples of it. */
#define XP_ROLLUP_STEP 60

xp_aggregate_t *xp_aggregate_create(int64_t step, apr_pool_t *pool);

/** @param traces how many stored traces this one stands for; its own weight is multiplied in */
void xp_aggregate_add(xp_aggregate_t *aggregate, const xp_digest_t *digest, int64_t traces);

/* The three parts of that, for a back end that sums up steps and endpoints itself. */
void xp_aggregate_add_step(xp_aggregate_t *aggregate, int64_t time, const xp_stats_t *stats);
void xp_aggregate_add_endpoint(xp_aggregate_t *aggregate, const char *name, const xp_stats_t *stats,
                               const xp_example_t *example);
void xp_aggregate_add_groups(xp_aggregate_t *aggregate, const xp_digest_t *digest, int64_t traces);

/** Add a stored aggregate. @return false if it is damaged; a part may have been added */
bool xp_aggregate_absorb(xp_aggregate_t *aggregate, xp_wire_t wire);

/** Add to a set a key for each row, of endpoints or groups, to which the digest would count. */
void xp_aggregate_note_rows(xp_idmap_t *rows, const xp_digest_t *digest);

/**
 * Remove the texts that no stored trace has, as told by `rows` and by `is_stored`. Such an endpoint
 * joins XP_OTHER_ENDPOINTS, such a group goes, and a message whose example is gone gives way to the
 * group's name. Nothing may be added afterwards.
 * @return whether anything changed
 */
bool xp_aggregate_drop_lost_texts(xp_aggregate_t *aggregate, const xp_idmap_t *rows);

/** Sort each list, costliest first. Nothing may be added afterwards. */
void xp_aggregate_rank(xp_aggregate_t *aggregate);

/** After ranking: sort the endpoints by their peak memory instead. */
void xp_aggregate_rank_by_memory(xp_aggregate_t *aggregate);

/** Ranks it too. */
void xp_aggregate_encode(xp_buffer_t *out, xp_aggregate_t *aggregate);

xp_stats_t xp_aggregate_totals(const xp_aggregate_t *aggregate);

/** @return NULL if no request began in the step that starts then */
const xp_stats_t *xp_aggregate_step(const xp_aggregate_t *aggregate, int64_t start);

#endif
