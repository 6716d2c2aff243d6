/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/query/paths.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PATHS 100000
#define MAX_STEPS 50000000 /* Steps taken along paths. Long paths make each comparison slow. */

typedef struct {
    uint32_t callee;
    double factor; /* The edge's share of the callee. */
    double weight; /* The factor times the callee's inclusive cost. */
} branch_t;

/** A path that waits to be visited. Its siblings are queued only after it, as they weigh less. */
typedef struct {
    double bound; /* No path through it can cost more. */
    const xp_path_t *parent;
    uint32_t branch;
} candidate_t;

typedef struct {
    const xp_analysis_t *analysis;
    xp_metric_t resource;
    branch_t *branches; /* Laid out like analysis->callees; heaviest first once visited. */
    bool *visited;
    candidate_t *heap;
    size_t heap_count;
    const xp_path_t **top;
    size_t top_count;
    size_t limit;
    const char **names[2];
    uint64_t steps;
    apr_pool_t *pool;
} search_t;

static int64_t portion(int64_t value, double share)
{
    return share >= 1 ? value : llround((double)value * share);
}

void xp_path_cost(xp_cost_t *cost, const xp_path_t *path, const xp_analysis_t *analysis)
{
    *cost = analysis->exclusive[path->symbol];
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metric != XP_METRIC_AS) {
            cost->of[metric] = portion(cost->of[metric], path->share);
        }
    }
}

void xp_path_names(const char **names, const xp_path_t *path, const xp_graph_t *graph)
{
    for (; path; path = path->parent) {
        names[path->length - 1] = xp_graph_name(graph, path->symbol);
    }
}

/** Walks over names as if they were joined with arrows. */
typedef struct {
    const char *at;
    const char *const *next;
    const char *const *end;
    bool in_arrow;
} joined_t;

/** @return 0 at the end */
static unsigned char next_byte(joined_t *text)
{
    while (!*text->at) {
        if (text->next == text->end) {
            return 0;
        }
        text->at = text->in_arrow ? *text->next++ : XP_GRAPH_ARROW;
        text->in_arrow = !text->in_arrow;
    }
    return (unsigned char)*text->at++;
}

uint64_t xp_path_hash(const char *const *names, size_t count)
{
    joined_t text = {names[0], names + 1, names + count, false};
    uint64_t hash = UINT64_C(0xCBF29CE484222325);

    for (unsigned char byte; (byte = next_byte(&text));) {
        hash = (hash ^ byte) * UINT64_C(0x100000001B3);
    }
    return hash;
}

static int compare_bytes(search_t *search, const xp_path_t *a, const xp_path_t *b)
{
    const char **left = search->names[0];
    const char **right = search->names[1];
    size_t common = 1;

    xp_path_names(left, a, search->analysis->graph);
    xp_path_names(right, b, search->analysis->graph);
    search->steps += a->length + b->length;
    while (common < a->length && common < b->length && left[common] == right[common]) {
        common++;
    }
    joined_t first = {"", left + common, left + a->length, false};
    joined_t second = {"", right + common, right + b->length, false};
    for (;; search->steps++) {
        int byte = next_byte(&first);
        int difference = byte - next_byte(&second);

        if (difference != 0 || byte == 0) {
            return difference;
        }
    }
}

static int64_t cost_of(const search_t *search, const xp_path_t *path)
{
    return portion(search->analysis->exclusive[path->symbol].of[search->resource], path->share);
}

static bool outranks(search_t *search, const xp_path_t *a, const xp_path_t *b)
{
    int64_t left = cost_of(search, a);
    int64_t right = cost_of(search, b);

    return left != right ? left > right : compare_bytes(search, a, b) < 0;
}

static void keep_if_top(search_t *search, const xp_path_t *path)
{
    size_t low = 0;
    size_t high = search->top_count;

    if (high == search->limit && !outranks(search, path, search->top[high - 1])) {
        return;
    }
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (outranks(search, path, search->top[middle])) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    search->top_count += search->top_count < search->limit;
    for (size_t i = search->top_count - 1; i > low; i--) {
        search->top[i] = search->top[i - 1];
    }
    search->top[low] = path;
}

static void heap_push(search_t *search, candidate_t candidate)
{
    size_t at = search->heap_count++;

    for (; at > 0 && search->heap[(at - 1) / 2].bound < candidate.bound; at = (at - 1) / 2) {
        search->heap[at] = search->heap[(at - 1) / 2];
    }
    search->heap[at] = candidate;
}

static candidate_t heap_pop(search_t *search)
{
    candidate_t *heap = search->heap;
    candidate_t best = heap[0];
    candidate_t last = heap[--search->heap_count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < search->heap_count; at = child) {
        child += child + 1 < search->heap_count && heap[child + 1].bound > heap[child].bound;
        if (heap[child].bound <= last.bound) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = last;
    return best;
}

static int compare_branches(const void *left, const void *right)
{
    const branch_t *a = left;
    const branch_t *b = right;

    return (a->weight < b->weight) - (a->weight > b->weight);
}

static void weigh_branches(search_t *search, uint32_t symbol)
{
    const xp_analysis_t *analysis = search->analysis;
    uint32_t first = analysis->callees.first[symbol];
    uint32_t end = analysis->callees.first[symbol + 1];

    for (uint32_t i = first; i < end; i++) {
        const xp_edge_t *edge = &analysis->graph->edges[analysis->callees.edges[i]];
        double whole = (double)analysis->inclusive[edge->callee].of[search->resource];
        double part = (double)edge->cost.of[search->resource];
        double factor = whole > 0 ? fmin(fmax(part / whole, 0), 1) : 0;

        search->branches[i] = (branch_t){edge->callee, factor, factor * whole};
    }
    qsort(search->branches + first, end - first, sizeof(branch_t), compare_branches);
}

static bool passes_through(search_t *search, const xp_path_t *path, uint32_t symbol)
{
    for (; search->visited[symbol] && path; path = path->parent, search->steps++) {
        if (path->symbol == symbol) {
            return true;
        }
    }
    return false;
}

/** Queue the heaviest way to extend the path, from the given branch on. */
static void queue_branch(search_t *search, const xp_path_t *path, uint32_t branch)
{
    uint32_t end = search->analysis->callees.first[path->symbol + 1];

    for (; branch < end && search->steps < MAX_STEPS; branch++) {
        if (!passes_through(search, path, search->branches[branch].callee)) {
            heap_push(search,
                      (candidate_t){path->share * search->branches[branch].weight, path, branch});
            return;
        }
    }
}

static void visit(search_t *search, const xp_path_t *parent, uint32_t symbol, double share)
{
    xp_path_t *path = apr_palloc(search->pool, sizeof *path);

    *path = (xp_path_t){parent, symbol, parent ? parent->length + 1 : 1, share};
    keep_if_top(search, path);
    if (!search->visited[symbol]) {
        search->visited[symbol] = true;
        weigh_branches(search, symbol);
    }
    queue_branch(search, path, search->analysis->callees.first[symbol]);
}

static bool can_improve(const search_t *search)
{
    if (search->heap_count == 0 || search->steps >= MAX_STEPS) {
        return false;
    }
    return search->top_count < search->limit ||
           round(search->heap[0].bound) >= (double)cost_of(search, search->top[search->limit - 1]);
}

size_t xp_paths_find(const xp_path_t ***top, const xp_analysis_t *analysis, uint32_t root,
                     xp_metric_t resource, size_t limit, apr_pool_t *pool)
{
    const xp_graph_t *graph = analysis->graph;
    search_t search = {
        .analysis = analysis,
        .resource = resource,
        .branches = apr_palloc(pool, graph->edge_count * sizeof(branch_t)),
        .visited = apr_pcalloc(pool, graph->symbol_count * sizeof(bool)),
        /* Each visit adds at most one entry. */
        .heap = apr_palloc(pool, (MAX_PATHS + 1) * sizeof(candidate_t)),
        .top = (const xp_path_t **)apr_palloc(pool, limit * sizeof(xp_path_t *)),
        .limit = limit,
        .names = {(const char **)apr_palloc(pool, graph->symbol_count * sizeof(char *)),
                  (const char **)apr_palloc(pool, graph->symbol_count * sizeof(char *))},
        .pool = pool,
    };

    visit(&search, NULL, root, 1);
    for (int paths = 1; paths < MAX_PATHS && can_improve(&search); paths++) {
        candidate_t next = heap_pop(&search);
        const branch_t *branch = &search.branches[next.branch];

        queue_branch(&search, next.parent, next.branch + 1);
        visit(&search, next.parent, branch->callee, next.parent->share * branch->factor);
    }
    *top = search.top;
    return search.top_count;
}
