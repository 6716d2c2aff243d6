/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/difference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/callgraph/query/format.h"

double xp_mean(const xp_analysis_t *analysis, const xp_cost_t *cost, xp_metric_t metric)
{
    return (double)xp_cost_shown(cost, metric) /
           fmax((double)xp_analysis_profiles(analysis, metric), 1);
}

static double mean_of(const xp_comparison_t *comparison, const xp_analysis_t *side, uint32_t symbol)
{
    const xp_cost_t *costs = comparison->inclusive ? side->inclusive : side->exclusive;

    return symbol == XP_NO_SYMBOL ? 0 : xp_mean(side, &costs[symbol], comparison->metric);
}

static xp_difference_t differ(const xp_comparison_t *comparison, const char *name)
{
    uint32_t base = xp_graph_find(comparison->base->graph, name);
    uint32_t current = xp_graph_find(comparison->current->graph, name);

    return (xp_difference_t){name, base, current,
                             mean_of(comparison, comparison->current, current) -
                                 mean_of(comparison, comparison->base, base)};
}

static int compare_differences(const void *left, const void *right)
{
    const xp_difference_t *a = left;
    const xp_difference_t *b = right;
    int order = (fabs(a->change) < fabs(b->change)) - (fabs(a->change) > fabs(b->change));

    return order != 0 ? order : strcmp(a->name, b->name);
}

size_t xp_compare(xp_difference_t **differences, const xp_comparison_t *comparison,
                  const char *match, apr_pool_t *pool)
{
    xp_ranked_t *current;
    xp_ranked_t *base;
    size_t current_count = xp_analysis_search(&current, comparison->current->graph, match, pool);
    size_t base_count = xp_analysis_search(&base, comparison->base->graph, match, pool);
    xp_difference_t *list = apr_palloc(pool, (current_count + base_count) * sizeof *list);
    size_t count = 0;

    for (size_t i = 0; i < current_count; i++) {
        list[count++] = differ(comparison, current[i].name);
    }
    for (size_t i = 0; i < base_count; i++) {
        if (xp_graph_find(comparison->current->graph, base[i].name) == XP_NO_SYMBOL) {
            list[count++] = differ(comparison, base[i].name);
        }
    }
    qsort(list, count, sizeof *list, compare_differences);
    *differences = list;
    return count;
}
