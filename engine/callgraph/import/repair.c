/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/draft.h"

#include <apr_strings.h>
#include <apr_tables.h>

#include "engine/callgraph/name.h"

/** Give the draft an empty graph to fill. @return the graph that it had */
static const xp_graph_t *begin_rebuild(xp_draft_t *draft)
{
    xp_graph_t *old = draft->graph;

    draft->graph = draft->spare;
    draft->spare = old;
    xp_graph_clear(draft->graph);
    draft->graph->metrics = old->metrics;
    return old;
}

static bool intern(uint32_t *symbol, xp_draft_t *draft, const char *name, size_t length)
{
    return xp_graph_intern(symbol, draft->graph, name, length) || xp_draft_overflow(draft);
}

static bool intern_root(uint32_t *root, xp_draft_t *draft)
{
    return intern(root, draft, XP_GRAPH_ROOT, strlen(XP_GRAPH_ROOT));
}

/** f@1 for the first recursive call of f, and so on. */
static bool intern_recursive(uint32_t *symbol, xp_draft_t *draft, uint32_t level,
                             apr_pool_t *scratch)
{
    const char *name = apr_psprintf(scratch, "%s@%u", xp_graph_name(draft->graph, *symbol), level);
    bool interned = intern(symbol, draft, name, strlen(name));

    apr_pool_clear(scratch);
    return interned;
}

/** Keys were split at their first arrow, so the rest of a stack is in the callee's name. */
static bool is_keyed_by_stacks(const xp_graph_t *graph)
{
    uint32_t root = xp_graph_find(graph, XP_GRAPH_ROOT);
    bool several_arrows = false;

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const xp_edge_t *edge = &graph->edges[i];

        if ((edge->caller == XP_NO_SYMBOL ? edge->callee : edge->caller) != root) {
            return false;
        }
        several_arrows |= strstr(xp_graph_name(graph, edge->callee), XP_GRAPH_ARROW) != NULL;
    }
    return several_arrows;
}

typedef struct {
    uint32_t stack; /* The last stack that the symbol was seen in, from 1. */
    uint32_t count; /* How often. */
} sighting_t;

/** How many times the symbol was seen in this stack before now. */
static uint32_t sight(apr_array_header_t *sightings, uint32_t symbol, uint32_t stack)
{
    while ((uint32_t)sightings->nelts <= symbol) {
        APR_ARRAY_PUSH(sightings, sighting_t) = (sighting_t){0, 0};
    }
    sighting_t *sighting = &APR_ARRAY_IDX(sightings, symbol, sighting_t);
    if (sighting->stack != stack) {
        *sighting = (sighting_t){stack, 0};
    }
    return sighting->count++;
}

static bool add_stack(xp_draft_t *draft, const xp_graph_t *old, uint32_t position,
                      apr_array_header_t *sightings, apr_pool_t *scratch)
{
    const xp_edge_t *stack = &old->edges[position];
    const char *frame = stack->caller == XP_NO_SYMBOL ? NULL : xp_graph_name(old, stack->callee);
    const char *end = frame ? frame + xp_graph_name_length(old, stack->callee) : NULL;
    uint32_t caller;
    uint32_t callee;

    if (!intern_root(&caller, draft) || !xp_draft_add(draft, XP_NO_SYMBOL, caller, &stack->cost)) {
        return false;
    }
    sight(sightings, caller, position + 1);
    for (; frame; caller = callee) {
        const char *arrow = xp_name_arrow(frame, (size_t)(end - frame));

        if (!intern(&callee, draft, frame, (size_t)((arrow ? arrow : end) - frame))) {
            return false;
        }
        uint32_t level = sight(sightings, callee, position + 1);
        if ((level > 0 && !intern_recursive(&callee, draft, level, scratch)) ||
            !xp_draft_add(draft, caller, callee, &stack->cost)) {
            return false;
        }
        frame = arrow ? arrow + strlen(XP_GRAPH_ARROW) : NULL;
    }
    return true;
}

static bool unstack(xp_draft_t *draft, apr_pool_t *scratch)
{
    apr_array_header_t *sightings = apr_array_make(draft->pool, 64, sizeof(sighting_t));
    const xp_graph_t *old = begin_rebuild(draft);

    for (uint32_t i = 0; i < old->edge_count; i++) {
        if (!add_stack(draft, old, i, sightings, scratch)) {
            return false;
        }
    }
    return true;
}

static bool copy_ends(xp_edge_t *edge, xp_draft_t *draft, const xp_graph_t *old)
{
    return (edge->caller == XP_NO_SYMBOL ||
            intern(&edge->caller, draft, xp_graph_name(old, edge->caller),
                   xp_graph_name_length(old, edge->caller))) &&
           intern(&edge->callee, draft, xp_graph_name(old, edge->callee),
                  xp_graph_name_length(old, edge->callee));
}

static bool has_self_call(const xp_graph_t *graph)
{
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].caller == graph->edges[i].callee) {
            return true;
        }
    }
    return false;
}

static bool rename_self_calls(xp_draft_t *draft, apr_pool_t *scratch)
{
    const xp_graph_t *old = begin_rebuild(draft);

    for (uint32_t i = 0; i < old->edge_count; i++) {
        xp_edge_t edge = old->edges[i];

        if (!copy_ends(&edge, draft, old) ||
            (edge.caller == edge.callee && !intern_recursive(&edge.callee, draft, 1, scratch)) ||
            !xp_draft_add(draft, edge.caller, edge.callee, &edge.cost)) {
            return false;
        }
    }
    return true;
}

/** Whether the root calls nothing while other entries have no caller. */
static bool is_root_detached(const xp_graph_t *graph)
{
    uint32_t root = xp_graph_find(graph, XP_GRAPH_ROOT);
    bool has_orphans = false;

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        const xp_edge_t *edge = &graph->edges[i];

        if (edge->caller == XP_NO_SYMBOL) {
            has_orphans |= edge->callee != root;
        } else if (edge->caller == root) {
            return false;
        }
    }
    return has_orphans;
}

/** Add a callee's cost to an entry for its caller, which gets one call if it is new. */
static bool charge_caller(xp_draft_t *draft, uint32_t caller, xp_cost_t cost, bool is_new)
{
    cost.of[XP_METRIC_CT] = is_new;
    return xp_draft_add(draft, XP_NO_SYMBOL, caller, &cost);
}

static bool has_root_entry(const xp_graph_t *graph)
{
    uint32_t root = xp_graph_find(graph, XP_GRAPH_ROOT);

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].callee == root) {
            return true;
        }
    }
    return false;
}

static bool attach_root(xp_draft_t *draft)
{
    xp_graph_t *graph = draft->graph;
    bool is_new = !has_root_entry(graph);
    uint32_t root;

    if (!intern_root(&root, draft)) {
        return false;
    }
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].caller == XP_NO_SYMBOL && graph->edges[i].callee != root) {
            if (!xp_graph_move_edge(graph, &graph->edges[i], root)) {
                return xp_draft_overflow(draft);
            }
            if (!charge_caller(draft, root, graph->edges[i].cost, is_new)) {
                return false;
            }
            is_new = false;
        }
    }
    return true;
}

static bool add_missing_callers(xp_draft_t *draft)
{
    enum {
        NEVER_CALLED,
        CALLED,
        ADDED
    };
    const xp_graph_t *graph = draft->graph;
    char *states = apr_pcalloc(draft->pool, graph->symbol_count);
    uint32_t count = graph->edge_count;

    for (uint32_t i = 0; i < count; i++) {
        states[graph->edges[i].callee] = CALLED;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t caller = graph->edges[i].caller;

        if (caller != XP_NO_SYMBOL && states[caller] != CALLED) {
            if (!charge_caller(draft, caller, graph->edges[i].cost, states[caller] != ADDED)) {
                return false;
            }
            states[caller] = ADDED;
        }
    }
    return true;
}

/** Even a profile that is all cycle must count as one profile. */
static bool ensure_root(xp_draft_t *draft)
{
    xp_cost_t nothing = {.of[XP_METRIC_AS] = 1};
    bool is_new = !has_root_entry(draft->graph);
    uint32_t root;

    return intern_root(&root, draft) && charge_caller(draft, root, nothing, is_new);
}

static bool repair(xp_draft_t *draft, apr_pool_t *scratch)
{
    if (is_keyed_by_stacks(draft->graph) && !unstack(draft, scratch)) {
        return false;
    }
    if (has_self_call(draft->graph) && !rename_self_calls(draft, scratch)) {
        return false;
    }
    /* A measured root adopts only measured entries, or time would be counted twice. */
    if (has_root_entry(draft->graph) && is_root_detached(draft->graph) && !attach_root(draft)) {
        return false;
    }
    if (!add_missing_callers(draft)) {
        return false;
    }
    if (!has_root_entry(draft->graph) && is_root_detached(draft->graph) && !attach_root(draft)) {
        return false;
    }
    return ensure_root(draft);
}

void xp_repair(xp_draft_t *draft)
{
    apr_pool_t *scratch;
    xp_cost_t total;

    apr_pool_create(&scratch, draft->pool);
    if (repair(draft, scratch)) {
        xp_graph_total(&total, draft->graph);
        draft->graph->peak_memory = total.of[XP_METRIC_PMU];
    }
    apr_pool_destroy(scratch);
}
