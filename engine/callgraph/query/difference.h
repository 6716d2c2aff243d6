/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_QUERY_DIFFERENCE_H
#define XP_CALLGRAPH_QUERY_DIFFERENCE_H

#include "engine/callgraph/query/analysis.h"

/* Two sums are compared by their means per profile, as they seldom hold equally many. */

typedef struct {
    const xp_analysis_t *base;
    const xp_analysis_t *current;
    xp_metric_t metric;
    bool inclusive;
} xp_comparison_t;

typedef struct {
    const char *name;
    uint32_t base; /* The symbol on each side, or XP_NO_SYMBOL. */
    uint32_t current;
    double change;
} xp_difference_t;

double xp_mean(const xp_analysis_t *analysis, const xp_cost_t *cost, xp_metric_t metric);

/**
 * @param differences one for each symbol of either side that matches as in xp_analysis_search(),
 *                    the largest change in either direction first
 * @return how many
 */
size_t xp_compare(xp_difference_t **differences, const xp_comparison_t *comparison,
                  const char *match, apr_pool_t *pool);

#endif
