/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_QUERY_FORMAT_H
#define XP_CALLGRAPH_QUERY_FORMAT_H

#include "engine/callgraph/graph.h"

/* Values as the aggregator's API spells them: rounded half away from zero, no trailing zeros. */

typedef struct {
    char text[32];
} xp_figure_t;

/** The value to show. Coarse CPU clocks make I/O time negative, which is shown as none. */
static inline int64_t xp_cost_shown(const xp_cost_t *cost, xp_metric_t metric)
{
    return metric == XP_METRIC_IO && cost->of[metric] < 0 ? 0 : cost->of[metric];
}

/** 7.56ms, 111K or 1.5K, as the metric is a time, a count or a size. */
xp_figure_t xp_format_metric(xp_metric_t metric, int64_t value);

/** 35.79%. The total must be positive. */
xp_figure_t xp_format_share(int64_t value, int64_t total);

xp_figure_t xp_format_exact(int64_t value);

#endif
