/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_TOTALS_SCATTER_H
#define XP_TRACE_TOTALS_SCATTER_H

#include "engine/trace/analysis/digest.h"

typedef struct {
    xp_trace_id_t id;
    int64_t start_us;
    int64_t duration_us;
    int64_t status;
    bool is_job;
    bool is_failed_job;
} xp_point_t;

/**
 * A bounded set of points for a plot of duration against time. Past its limit it keeps the slowest
 * trace in each cell of a grid, so that crowds thin out and outliers stay.
 */
typedef struct {
    xp_point_t *points;
    size_t count;
    size_t limit;
    size_t offered;
    unsigned time_bits; /* A cell is 2^time_bits microseconds wide. */
} xp_scatter_t;

xp_scatter_t *xp_scatter_create(size_t limit, apr_pool_t *pool);

/** Add traces newest first. */
void xp_scatter_add(xp_scatter_t *scatter, const xp_summary_t *summary);

/** Thin the points to the limit. */
void xp_scatter_finish(xp_scatter_t *scatter);

#endif
