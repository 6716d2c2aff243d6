/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/analysis.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

static void group_edges(xp_adjacency_t *groups, const xp_graph_t *graph, bool by_caller,
                        apr_pool_t *pool)
{
    /* Counts go two places up, so that filling the groups leaves each start in its place. */
    uint32_t *first = apr_pcalloc(pool, (graph->symbol_count + 2) * sizeof *first);

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const xp_edge_t *edge = &graph->edges[i];

        if (edge->caller != XP_NO_SYMBOL) {
            first[(by_caller ? edge->caller : edge->callee) + 2]++;
        }
    }
    for (uint32_t symbol = 0; symbol < graph->symbol_count; symbol++) {
        first[symbol + 2] += first[symbol + 1];
    }
    groups->first = first;
    groups->edges = apr_palloc(pool, graph->edge_count * sizeof *groups->edges);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const xp_edge_t *edge = &graph->edges[i];

        if (edge->caller != XP_NO_SYMBOL) {
            groups->edges[first[(by_caller ? edge->caller : edge->callee) + 1]++] = i;
        }
    }
}

static void exclude(xp_cost_t *cost, const xp_cost_t *callee)
{
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metric != XP_METRIC_CT && metric != XP_METRIC_AS) {
            cost->of[metric] = xp_saturating_subtract(cost->of[metric], callee->of[metric]);
        }
    }
}

void xp_analysis_init(xp_analysis_t *analysis, const xp_graph_t *graph, apr_pool_t *pool)
{
    size_t size = graph->symbol_count * sizeof(xp_cost_t);
    int64_t calls = 0;

    analysis->graph = graph;
    analysis->inclusive = apr_pcalloc(pool, size);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        xp_cost_include(&analysis->inclusive[graph->edges[i].callee], &graph->edges[i].cost);
        calls = xp_saturating_add(calls, graph->edges[i].cost.of[XP_METRIC_CT]);
    }
    analysis->exclusive = apr_pmemdup(pool, analysis->inclusive, size);
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].caller != XP_NO_SYMBOL) {
            exclude(&analysis->exclusive[graph->edges[i].caller], &graph->edges[i].cost);
        }
    }
    group_edges(&analysis->callees, graph, true, pool);
    group_edges(&analysis->callers, graph, false, pool);
    xp_graph_total(&analysis->total, graph);
    analysis->total.of[XP_METRIC_CT] = calls;
}

size_t xp_analysis_bytes(const xp_graph_t *graph)
{
    return graph->symbol_count * (2 * sizeof(xp_cost_t) + 2 * sizeof(xp_ranked_t)) +
           graph->edge_count * (2 * sizeof(uint32_t) + sizeof(xp_ranked_t));
}

int64_t xp_analysis_profiles(const xp_analysis_t *analysis, xp_metric_t metric)
{
    return xp_saturating_subtract(analysis->total.of[XP_METRIC_AS],
                                  analysis->graph->unrecorded.of[metric]);
}

xp_metric_t xp_analysis_resource(const xp_analysis_t *analysis, xp_metric_t wanted)
{
    return analysis->graph->metrics & XP_METRIC_BIT(wanted) ? wanted : XP_METRIC_WT;
}

static int compare_ranked(const void *left, const void *right)
{
    const xp_ranked_t *a = left;
    const xp_ranked_t *b = right;

    if (a->weight != b->weight) {
        return a->weight > b->weight ? -1 : 1;
    }
    return strcmp(a->name, b->name);
}

void xp_rank(xp_ranked_t *items, size_t count)
{
    qsort(items, count, sizeof *items, compare_ranked);
}

/** Not tolower(), whose locale PHP code in the same process can change. */
static char *fold_case(char *folded, const char *text)
{
    size_t i = 0;

    for (; text[i]; i++) {
        folded[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] | 0x20 : text[i]);
    }
    folded[i] = '\0';
    return folded;
}

size_t xp_analysis_search(xp_ranked_t **found, const xp_graph_t *graph, const char *match,
                          apr_pool_t *pool)
{
    const char *wanted = fold_case(apr_palloc(pool, strlen(match) + 1), match);
    size_t longest = 0;
    size_t count = 0;

    for (uint32_t symbol = 0; symbol < graph->symbol_count; symbol++) {
        size_t length = xp_graph_name_length(graph, symbol);

        longest = length > longest ? length : longest;
    }
    char *folded = apr_palloc(pool, longest + 1);
    *found = apr_palloc(pool, graph->symbol_count * sizeof **found);
    for (uint32_t symbol = 0; symbol < graph->symbol_count; symbol++) {
        const char *name = xp_graph_name(graph, symbol);

        if (!*wanted || strstr(fold_case(folded, name), wanted)) {
            (*found)[count++] = (xp_ranked_t){0, name, symbol};
        }
    }
    return count;
}
