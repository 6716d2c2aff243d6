/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_SQLITE_TRACES_THINNING_H
#define XP_STORE_SQLITE_TRACES_THINNING_H

#include "engine/store/sqlite/traces/reader.h"

/*
 * Decides which traces the archive keeps (see retention.c), and with what weight.
 *
 * Every hour has the same quota of routine traces, so a flood thins its own hour and not the quiet
 * ones around it. Client errors get a sixteenth of the quota, and slow or failed traces eight times
 * the quota. If a class had N times more requests in an hour than its quota, about one request in N
 * is kept, with the weight N. The table `hours` has the counts that this needs.
 */

#define XP_NO_QUOTA (INT64_MAX / 16)

/** A stored trace that is about to be kept or deleted. */
typedef struct {
    xp_row_t row;
    int64_t class;
    int64_t weight;
    int64_t archived_bytes; /* 0 for a recent trace */
    uint64_t stratum;       /* a hash of its origin, site, endpoint and status */
} xp_candidate_t;

static inline int64_t xp_hour_of(xp_row_t row)
{
    return (row.key >> XP_KEY_TIE_BITS) / ((int64_t)3600 * 1000000) * 3600;
}

/** It belongs to the writer's thread. */
typedef struct xp_thinner_t xp_thinner_t;

xp_thinner_t *xp_thinner_create(xp_db_t *db, apr_pool_t *pool);

/** The largest quota with which the archive would fit in `bytes`, or XP_NO_QUOTA if it does. */
int64_t xp_thinner_quota(const xp_thinner_t *thinner, int64_t bytes, apr_pool_t *scratch);

/** @return the weight with which to keep the trace, or 0 to delete it */
int64_t xp_thinner_decide(xp_thinner_t *thinner, const xp_candidate_t *candidate, int64_t quota);

#endif
