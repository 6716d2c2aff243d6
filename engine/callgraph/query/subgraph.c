/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/subgraph.h"

#include <math.h>

#include <apr_strings.h>

#include "engine/base/allowance.h"

/* One pass settles a graph without cycles. With cycles, each pass comes closer. */
#define MAX_PASSES 32
#define SETTLED 1e-6

/** For each metric, how much of a symbol's cost arose under the root: from 0 to 1. */
typedef struct {
    double of[XP_METRIC_COUNT];
} share_t;

typedef struct {
    const xp_analysis_t *whole;
    uint32_t *order; /* The root first, and callers before their callees but for cycles. */
    uint32_t count;
    share_t *shares; /* By symbol; zeros for those that the root does not reach. */
} subgraph_t;

/** The reverse of the order in which a depth-first walk leaves the symbols. */
static void sort_reachable(subgraph_t *part, uint32_t root, apr_pool_t *pool)
{
    const xp_graph_t *graph = part->whole->graph;
    const xp_adjacency_t *callees = &part->whole->callees;
    size_t size = graph->symbol_count * sizeof(uint32_t);
    uint32_t *next_callee = apr_pmemdup(pool, callees->first, size);
    uint32_t *stack = apr_palloc(pool, size);
    bool *is_seen = apr_pcalloc(pool, graph->symbol_count * sizeof *is_seen);
    uint32_t depth = 1;

    part->order = (uint32_t *)apr_palloc(pool, size) + graph->symbol_count;
    stack[0] = root;
    is_seen[root] = true;
    while (depth > 0) {
        uint32_t symbol = stack[depth - 1];

        if (next_callee[symbol] == callees->first[symbol + 1]) {
            *--part->order = symbol;
            part->count++;
            depth--;
            continue;
        }
        uint32_t callee = graph->edges[callees->edges[next_callee[symbol]++]].callee;
        if (!is_seen[callee]) {
            is_seen[callee] = true;
            stack[depth++] = callee;
        }
    }
}

/** @return by how much the symbol's share changed */
static double update_share(subgraph_t *part, uint32_t symbol)
{
    const xp_adjacency_t *callers = &part->whole->callers;
    const int64_t *inclusive = part->whole->inclusive[symbol].of;
    double *share = part->shares[symbol].of;
    share_t under_root = {{0}};
    double change = 0;

    for (uint32_t i = callers->first[symbol]; i < callers->first[symbol + 1]; i++) {
        const xp_edge_t *edge = &part->whole->graph->edges[callers->edges[i]];

        for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
            under_root.of[metric] +=
                (double)edge->cost.of[metric] * part->shares[edge->caller].of[metric];
        }
    }
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        double ratio = inclusive[metric] ? under_root.of[metric] / (double)inclusive[metric] : 0;
        double bounded = fmin(fmax(ratio, 0), 1);

        change = fmax(change, fabs(bounded - share[metric]));
        share[metric] = bounded;
    }
    return change;
}

static bool find_shares(subgraph_t *part, uint64_t deadline)
{
    double change = 1;

    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        part->shares[part->order[0]].of[metric] = 1;
    }
    for (int pass = 0; pass < MAX_PASSES && change > SETTLED; pass++) {
        if (!xp_allowance_may_compute(deadline)) {
            return false;
        }
        change = 0;
        for (uint32_t i = 1; i < part->count; i++) {
            change = fmax(change, update_share(part, part->order[i]));
        }
    }
    return true;
}

static xp_cost_t portion(xp_cost_t cost, const share_t *share)
{
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metric != XP_METRIC_AS && share->of[metric] < 1) {
            cost.of[metric] = llround((double)cost.of[metric] * share->of[metric]);
        }
    }
    return cost;
}

static bool add_edge(xp_graph_t *graph, uint32_t caller, uint32_t callee, xp_cost_t cost)
{
    xp_edge_t *edge = xp_graph_edge(graph, caller, callee);

    if (edge) {
        edge->cost = cost;
    }
    return edge != NULL;
}

/** The root becomes symbol 0. */
static bool copy_edges(xp_graph_t *graph, const subgraph_t *part, apr_pool_t *pool)
{
    const xp_graph_t *whole = part->whole->graph;
    uint32_t *symbols = apr_palloc(pool, whole->symbol_count * sizeof *symbols);
    xp_cost_t entry = part->whole->inclusive[part->order[0]];
    const xp_adjacency_t *callees = &part->whole->callees;
    bool is_whole = true;

    for (uint32_t i = 0; i < part->count && is_whole; i++) {
        uint32_t symbol = part->order[i];

        is_whole = xp_graph_intern(&symbols[symbol], graph, xp_graph_name(whole, symbol),
                                   xp_graph_name_length(whole, symbol));
    }
    for (uint32_t i = 0; i < part->count && is_whole; i++) {
        uint32_t caller = part->order[i];

        for (uint32_t at = callees->first[caller]; at < callees->first[caller + 1] && is_whole;
             at++) {
            const xp_edge_t *edge = &whole->edges[callees->edges[at]];
            xp_cost_t cost = portion(edge->cost, &part->shares[caller]);

            /* A call back to the root is already in the root's inclusive cost. */
            for (int metric = 0; edge->callee == part->order[0] && metric < XP_METRIC_AS;
                 metric++) {
                entry.of[metric] = xp_saturating_subtract(entry.of[metric], cost.of[metric]);
            }
            is_whole = add_edge(graph, symbols[caller], symbols[edge->callee], cost);
        }
    }
    return is_whole && add_edge(graph, XP_NO_SYMBOL, 0, entry);
}

apr_status_t xp_analysis_narrow(xp_analysis_t *analysis, uint32_t *root, uint64_t deadline,
                                apr_pool_t *pool)
{
    const xp_graph_t *whole = analysis->graph;
    xp_cost_t total = analysis->total;
    subgraph_t part = {.whole = analysis};

    if (!xp_allowance_claim(whole->symbol_count * sizeof(share_t) + xp_analysis_bytes(whole))) {
        return APR_ENOMEM;
    }
    part.shares = apr_pcalloc(pool, whole->symbol_count * sizeof *part.shares);
    sort_reachable(&part, *root, pool);
    if (!find_shares(&part, deadline)) {
        return APR_TIMEUP;
    }
    xp_graph_t *graph = xp_graph_make(pool);
    if (!copy_edges(graph, &part, pool)) {
        return APR_ENOMEM;
    }
    graph->metrics = whole->metrics;
    graph->unrecorded = whole->unrecorded;
    xp_analysis_init(analysis, graph, pool);
    analysis->total = total;
    *root = 0;
    return APR_SUCCESS;
}
