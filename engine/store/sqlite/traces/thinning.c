/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/traces/thinning.h"

#include <apr_time.h>

#include "engine/base/hash.h"

enum {
    PROGRESS_SLOTS = 8192,
    CLIENT_ERROR_DIVISOR = 16,
    SLOW_OR_FAILED_FACTOR = 8,
};

/* The traces that the overview of one hour shows as its rows' examples. */
typedef struct {
    apr_pool_t *pool;
    int64_t hour;
    int64_t rolled_seq; /* They are known for the traces up to this one. */
    xp_idmap_t ranks;   /* from a trace's start time to its place among them, from 1 */
} examples_t;

struct xp_thinner_t {
    xp_db_t *db;
    /*
     * Recent and archived traces are thinned in turns, and belong to different hours, so each kind
     * has its own state. The index is 1 for archived traces.
     */
    examples_t examples[2];
    /*
     * For each stratum, how near it is to keeping its next trace, in units of 2^-32. Each trace
     * adds its chance of being kept, and is kept if the sum passes 1. So an endpoint keeps its due
     * number of traces, where independent draws would keep more or fewer. Strata may share a slot.
     */
    uint32_t progress[2][PROGRESS_SLOTS];
};

xp_thinner_t *xp_thinner_create(xp_db_t *db, apr_pool_t *pool)
{
    xp_thinner_t *thinner = apr_pcalloc(pool, sizeof *thinner);
    uint64_t random = (uint64_t)apr_time_now();

    thinner->db = db;
    for (int kind = 0; kind < 2; kind++) {
        apr_pool_create(&thinner->examples[kind].pool, pool);
        thinner->examples[kind].hour = -1;
        /* A random start gives even the first trace of a stratum its exact chance. */
        for (int slot = 0; slot < PROGRESS_SLOTS; slot++) {
            random = xp_hash_bytes(&random, sizeof random, 0);
            thinner->progress[kind][slot] = (uint32_t)random;
        }
    }
    return thinner;
}

static int64_t quota_of_class(int64_t class, int64_t quota)
{
    return class == XP_CLASS_CLIENT_ERROR
               ? (quota + CLIENT_ERROR_DIVISOR - 1) / CLIENT_ERROR_DIVISOR
           : class == XP_CLASS_SLOW_OR_FAILED ? quota * SLOW_OR_FAILED_FACTOR
                                              : quota;
}

typedef struct {
    int64_t class;
    int64_t traces;
    double bytes_each;
} holding_t;

static bool would_fit(const apr_array_header_t *holdings, int64_t quota, int64_t bytes)
{
    double needed = 0;

    for (int i = 0; i < holdings->nelts; i++) {
        const holding_t *holding = XP_AT(holdings, i, holding_t);

        needed += holding->bytes_each *
                  (double)xp_clamp(holding->traces, quota_of_class(holding->class, quota));
    }
    return needed <= (double)bytes;
}

int64_t xp_thinner_quota(const xp_thinner_t *thinner, int64_t bytes, apr_pool_t *scratch)
{
    apr_array_header_t *holdings = apr_array_make(scratch, 512, sizeof(holding_t));
    sqlite3_stmt *select = xp_db_query(
        thinner->db, "SELECT class, traces, 1.0 * bytes / traces FROM hours WHERE traces > 0", "");
    int64_t quota = 0;

    while (xp_db_row(thinner->db, select)) {
        APR_ARRAY_PUSH(holdings, holding_t) =
            (holding_t){sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1),
                        sqlite3_column_double(select, 2)};
    }
    if (would_fit(holdings, XP_NO_QUOTA, bytes)) {
        return XP_NO_QUOTA;
    }
    for (int64_t step = (int64_t)1 << 32; step > 0; step /= 2) {
        quota += would_fit(holdings, quota + step, bytes) ? step : 0;
    }
    return quota;
}

static void list_example(examples_t *examples, const xp_example_t *example)
{
    uint64_t *rank = xp_idmap_slot(&examples->ranks, (uint64_t)example->start_us);

    *rank = *rank != 0 ? *rank : examples->ranks.count;
}

/* The first row of every list comes before any second row. */
static void list_examples(examples_t *examples, xp_aggregate_t *aggregate)
{
    xp_aggregate_rank(aggregate);
    for (int row = 0; row < XP_AGGREGATE_MAX_STORED; row++) {
        if (row < aggregate->endpoints->nelts) {
            list_example(examples, &XP_AT(aggregate->endpoints, row, xp_endpoint_sum_t)->example);
        }
        for (int kind = 0; kind < XP_GROUP_KIND_COUNT; kind++) {
            if (row < aggregate->groups[kind]->nelts && kind != XP_GROUP_LABEL) {
                list_example(examples,
                             &XP_AT(aggregate->groups[kind], row, xp_group_sum_t)->example);
            }
        }
    }
}

static void load_examples(examples_t *examples, xp_db_t *db, int64_t hour)
{
    apr_pool_t *scratch;

    apr_pool_clear(examples->pool);
    apr_pool_create(&scratch, examples->pool);
    xp_idmap_init(&examples->ranks, examples->pool);
    examples->hour = hour;
    examples->rolled_seq = xp_rolled_seq(db);

    xp_reader_t *reader = xp_reader_create(db, scratch);
    for (int64_t origin = 0; origin < XP_ORIGIN_COUNT; origin++) {
        xp_aggregate_t *aggregate = xp_aggregate_create(3600, scratch);

        if (!xp_reader_add_rollup(aggregate, NULL, reader, (xp_rollup_key_t){origin, hour, 3600})) {
            for (int64_t start = hour; start < hour + 3600; start += XP_ROLLUP_STEP) {
                xp_reader_add_rollup(aggregate, NULL, reader,
                                     (xp_rollup_key_t){origin, start, XP_ROLLUP_STEP});
            }
        }
        list_examples(examples, aggregate);
    }
    apr_pool_destroy(scratch);
}

int64_t xp_thinner_decide(xp_thinner_t *thinner, const xp_candidate_t *candidate, int64_t quota)
{
    bool is_archived = candidate->row.seq < 0;
    examples_t *examples = &thinner->examples[is_archived];
    int64_t hour = xp_hour_of(candidate->row);

    if (quota == XP_NO_QUOTA || quota == 0) {
        return quota == 0 ? 0 : candidate->weight;
    }
    /* An archived trace's seq does not tell when it arrived, so it needs the latest rollups. */
    int64_t needed_seq = is_archived ? xp_rolled_seq(thinner->db) : candidate->row.seq;
    if (examples->hour != hour || examples->rolled_seq < needed_seq) {
        load_examples(examples, thinner->db, hour);
    }
    /* Examples are paid for from the quota of routine traces, and may take half of it. */
    int64_t example_count = xp_clamp((int64_t)examples->ranks.count, quota / 2);
    int64_t rank =
        (int64_t)xp_idmap_get(&examples->ranks, (uint64_t)(candidate->row.key >> XP_KEY_TIE_BITS));
    int64_t wanted = quota_of_class(candidate->class, quota) -
                     (candidate->class == XP_CLASS_ROUTINE ? example_count : 0);
    int64_t requests =
        xp_db_number(thinner->db, "SELECT requests FROM hours WHERE start = ? AND class = ?", "ii",
                     hour, candidate->class);
    int64_t weight = (xp_clamp(requests, XP_TRACE_MAX) + wanted - 1) / wanted;

    if (candidate->weight >= weight || (rank > 0 && rank <= example_count)) {
        return candidate->weight;
    }
    uint32_t *progress = &thinner->progress[is_archived][candidate->stratum % PROGRESS_SLOTS];
    uint32_t chance = (uint32_t)((double)candidate->weight / (double)weight * UINT32_MAX);

    return __builtin_add_overflow(*progress, chance, progress) ? weight : 0;
}
