/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/graph.h"

#include <stdlib.h>
#include <string.h>

#include <apr_general.h>
#define XXH_INLINE_ALL /* The probe does not link libxxhash. */
#include <xxhash.h>

#include "engine/base/allowance.h"
#include "engine/callgraph/name.h"

#define FIRST_CAPACITY 256

const char *const xp_metric_names[XP_METRIC_COUNT] = {
    "ct", "wt", "cpu", "io", "mu", "pmu", "mem.na", "mem.nf", "mem.aa", "as",
};

typedef struct {
    uint32_t offset;
    uint32_t length;
} name_t;

typedef struct {
    uint32_t hash;
    uint32_t position; /* Counts from 1; 0 marks a free slot. */
} slot_t;

/** Open addressing, at most half full. */
typedef struct {
    slot_t *slots;
    uint32_t size;
    uint32_t used;
} table_t;

struct xp_graph_index_t {
    char *text; /* Every name, each followed by a NUL. */
    size_t text_length;
    size_t text_capacity;
    name_t *names;
    size_t name_capacity;
    size_t edge_capacity;
    table_t symbols;
    table_t edges;

    /* Uploaders choose the keys, so they must not be able to predict the hashes. */
    struct {
        unsigned char names[XXH3_SECRET_DEFAULT_SIZE];
        uint64_t edges;
    } secret;
};

static apr_status_t release(void *data)
{
    xp_graph_t *graph = data;

    xp_allowance_free(graph->edges);
    xp_allowance_free(graph->index->text);
    xp_allowance_free(graph->index->names);
    xp_allowance_free(graph->index->symbols.slots);
    xp_allowance_free(graph->index->edges.slots);
    return APR_SUCCESS;
}

xp_graph_t *xp_graph_make(apr_pool_t *pool)
{
    xp_graph_t *graph = apr_pcalloc(pool, sizeof *graph);
    xp_graph_index_t *index = apr_pcalloc(pool, sizeof *index);
    uint64_t seed = (uintptr_t)graph;

    /* If this fails, the seed is just the address. */
    (void)apr_generate_random_bytes((unsigned char *)&seed, sizeof seed);
    for (size_t at = 0; at < sizeof index->secret.names; at += sizeof seed) {
        uint64_t word = XXH3_64bits_withSeed(&at, sizeof at, seed);

        memcpy(index->secret.names + at, &word, sizeof word);
    }
    index->secret.edges = XXH3_64bits(&seed, sizeof seed);
    graph->index = index;
    apr_pool_cleanup_register(pool, graph, release, apr_pool_cleanup_null);
    return graph;
}

/** A table that some earlier, much larger graph needed is dropped: wiping it each time is slow. */
static void table_clear(table_t *table)
{
    if (table->used > 0 && table->size / 64 > table->used + FIRST_CAPACITY) {
        xp_allowance_free(table->slots);
        *table = (table_t){NULL, 0, 0};
    } else if (table->used > 0) {
        memset(table->slots, 0, table->size * sizeof *table->slots);
        table->used = 0;
    }
}

void xp_graph_clear(xp_graph_t *graph)
{
    table_clear(&graph->index->symbols);
    table_clear(&graph->index->edges);
    graph->index->text_length = 0;
    *graph = (xp_graph_t){.edges = graph->edges, .index = graph->index};
}

static bool table_grow(table_t *table, uint32_t count)
{
    uint32_t size = FIRST_CAPACITY;

    while (size / 2 <= count) {
        size *= 2;
    }
    slot_t *slots = xp_allowance_realloc(NULL, size * sizeof *slots);
    if (!slots) {
        return false;
    }
    memset(slots, 0, size * sizeof *slots);
    for (uint32_t i = 0; i < table->size; i++) {
        if (table->slots[i].position) {
            uint32_t at = table->slots[i].hash & (size - 1);

            while (slots[at].position) {
                at = (at + 1) & (size - 1);
            }
            slots[at] = table->slots[i];
        }
    }
    xp_allowance_free(table->slots);
    *table = (table_t){slots, size, table->used};
    return true;
}

static bool table_reserve(table_t *table, uint32_t count)
{
    return count < table->size / 2 || table_grow(table, count);
}

/** @return the array, perhaps moved, or NULL and no change if memory is short */
static void *reserve(void *array, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity) {
        return array;
    }
    size_t grown = needed + *capacity + FIRST_CAPACITY;
    void *moved = xp_allowance_realloc(array, grown * item_size);
    if (moved) {
        *capacity = grown;
    }
    return moved;
}

static uint32_t hash_name(const xp_graph_index_t *index, const char *name, size_t length)
{
    return (uint32_t)XXH3_64bits_withSecret(name, length, index->secret.names,
                                            sizeof index->secret.names);
}

/** The name's slot, or the free one that it would take. */
static slot_t *find_name(const xp_graph_index_t *index, uint32_t hash, const char *name,
                         size_t length)
{
    for (uint32_t at = hash;; at++) {
        slot_t *slot = &index->symbols.slots[at & (index->symbols.size - 1)];

        if (!slot->position) {
            return slot;
        }
        const name_t *known = &index->names[slot->position - 1];
        if (slot->hash == hash && known->length == length &&
            memcmp(index->text + known->offset, name, length) == 0) {
            return slot;
        }
    }
}

static bool append_name(xp_graph_t *graph, const char *name, size_t length)
{
    xp_graph_index_t *index = graph->index;
    size_t end = index->text_length + length + 1;

    if (graph->symbol_count == XP_GRAPH_MAX_SYMBOLS || end > XP_GRAPH_MAX_NAME_BYTES) {
        return false;
    }
    char *text = reserve(index->text, &index->text_capacity, end, 1);
    if (!text) {
        return false;
    }
    index->text = text;
    name_t *names =
        reserve(index->names, &index->name_capacity, graph->symbol_count + 1, sizeof *names);
    if (!names) {
        return false;
    }
    index->names = names;

    names[graph->symbol_count++] = (name_t){(uint32_t)index->text_length, (uint32_t)length};
    memcpy(text + index->text_length, name, length);
    text[end - 1] = '\0';
    index->text_length = end;
    return true;
}

typedef enum {
    INTERNED,
    NO_ROOM,
    NOT_CLEAN,
} intern_result_t;

/** The table holds only clean names, so a name that it knows needs no check. */
static intern_result_t intern_clean(uint32_t *symbol, xp_graph_t *graph, const char *name,
                                    size_t length)
{
    if (!table_reserve(&graph->index->symbols, graph->index->symbols.used)) {
        return NO_ROOM;
    }
    uint32_t hash = hash_name(graph->index, name, length);
    slot_t *slot = find_name(graph->index, hash, name, length);
    if (!slot->position) {
        if (!xp_name_is_clean(name, length)) {
            return NOT_CLEAN;
        }
        if (!append_name(graph, name, length)) {
            return NO_ROOM;
        }
        *slot = (slot_t){hash, graph->symbol_count};
        graph->index->symbols.used++;
    }
    *symbol = slot->position - 1;
    return INTERNED;
}

bool xp_graph_intern(uint32_t *symbol, xp_graph_t *graph, const char *name, apr_size_t length)
{
    intern_result_t result = intern_clean(symbol, graph, name, length);

    if (result == NOT_CLEAN) {
        char *spelled = xp_allowance_realloc(NULL, 4 * length + 1);

        if (spelled) {
            result = intern_clean(symbol, graph, spelled, xp_name_spell(spelled, name, length));
        }
        xp_allowance_free(spelled);
    }
    return result == INTERNED;
}

uint32_t xp_graph_find(const xp_graph_t *graph, const char *name)
{
    size_t length = strlen(name);

    if (graph->symbol_count == 0) {
        return XP_NO_SYMBOL;
    }
    const slot_t *slot =
        find_name(graph->index, hash_name(graph->index, name, length), name, length);
    return slot->position ? slot->position - 1 : XP_NO_SYMBOL;
}

const char *xp_graph_name(const xp_graph_t *graph, uint32_t symbol)
{
    return graph->index->text + graph->index->names[symbol].offset;
}

apr_size_t xp_graph_name_length(const xp_graph_t *graph, uint32_t symbol)
{
    return graph->index->names[symbol].length;
}

static xp_edge_t *append_edge(xp_graph_t *graph, uint32_t caller, uint32_t callee)
{
    if (graph->edge_count == XP_GRAPH_MAX_EDGES) {
        return NULL;
    }
    xp_edge_t *edges =
        reserve(graph->edges, &graph->index->edge_capacity, graph->edge_count + 1, sizeof *edges);
    if (!edges) {
        return NULL;
    }
    graph->edges = edges;
    edges[graph->edge_count] = (xp_edge_t){.caller = caller, .callee = callee};
    return &edges[graph->edge_count++];
}

/** The edge's slot, or a free one that holds its hash; NULL if memory is short. */
static slot_t *find_edge(xp_graph_t *graph, uint32_t caller, uint32_t callee)
{
    table_t *table = &graph->index->edges;
    uint64_t key = (uint64_t)caller << 32 | callee;
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(&key, sizeof key, graph->index->secret.edges);

    if (!table_reserve(table, table->used)) {
        return NULL;
    }
    for (uint32_t at = hash;; at++) {
        slot_t *slot = &table->slots[at & (table->size - 1)];

        if (!slot->position) {
            slot->hash = hash;
            return slot;
        }
        const xp_edge_t *edge = &graph->edges[slot->position - 1];
        if (slot->hash == hash && edge->caller == caller && edge->callee == callee) {
            return slot;
        }
    }
}

xp_edge_t *xp_graph_edge(xp_graph_t *graph, uint32_t caller, uint32_t callee)
{
    slot_t *slot = find_edge(graph, caller, callee);

    if (slot && !slot->position && append_edge(graph, caller, callee)) {
        slot->position = graph->edge_count;
        graph->index->edges.used++;
    }
    return slot && slot->position ? &graph->edges[slot->position - 1] : NULL;
}

/* The edge's old slot stays in the table, where it no longer matches any key. */
bool xp_graph_move_edge(xp_graph_t *graph, xp_edge_t *edge, uint32_t caller)
{
    slot_t *slot = find_edge(graph, caller, edge->callee);

    if (slot) {
        edge->caller = caller;
        slot->position = (uint32_t)(edge - graph->edges) + 1;
        graph->index->edges.used++;
    }
    return slot != NULL;
}

void xp_graph_expect(xp_graph_t *graph, uint32_t edge_count)
{
    xp_graph_index_t *index = graph->index;
    xp_edge_t *edges = reserve(graph->edges, &index->edge_capacity, edge_count, sizeof *edges);

    graph->edges = edges ? edges : graph->edges;
    (void)table_reserve(&index->edges, edge_count);
    (void)table_reserve(&index->symbols, edge_count / 2);
}

void xp_cost_include(xp_cost_t *sum, const xp_cost_t *cost)
{
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metric != XP_METRIC_AS) {
            sum->of[metric] = xp_saturating_add(sum->of[metric], cost->of[metric]);
        } else if (cost->of[metric] > sum->of[metric]) {
            sum->of[metric] = cost->of[metric];
        }
    }
}

void xp_graph_total(xp_cost_t *total, const xp_graph_t *graph)
{
    uint32_t root = xp_graph_find(graph, XP_GRAPH_ROOT);

    *total = (xp_cost_t){{0}};
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i].callee == root) {
            xp_cost_include(total, &graph->edges[i].cost);
        }
    }
}

void xp_graph_finish(xp_graph_t *graph)
{
    bool has_cpu = graph->metrics & XP_METRIC_BIT(XP_METRIC_CPU);
    xp_cost_t total;

    for (uint32_t i = 0; i < graph->edge_count; i++) {
        int64_t *of = graph->edges[i].cost.of;

        of[XP_METRIC_AS] = 1;
        if (has_cpu) {
            of[XP_METRIC_IO] = xp_saturating_subtract(of[XP_METRIC_WT], of[XP_METRIC_CPU]);
        }
    }
    graph->metrics |= XP_METRIC_BIT(XP_METRIC_AS) | (has_cpu ? XP_METRIC_BIT(XP_METRIC_IO) : 0);
    xp_graph_total(&total, graph);
    graph->peak_memory = total.of[XP_METRIC_PMU];
}

static void scale_cost(xp_cost_t *cost, int64_t factor)
{
    for (int metric = 0; metric < XP_METRIC_COUNT; metric++) {
        int64_t limit = (cost->of[metric] < 0) != (factor < 0) ? INT64_MIN : INT64_MAX;

        if (__builtin_mul_overflow(cost->of[metric], factor, &cost->of[metric])) {
            cost->of[metric] = limit;
        }
    }
}

void xp_graph_scale(xp_graph_t *graph, int64_t factor)
{
    for (uint32_t i = 0; i < graph->edge_count; i++) {
        scale_cost(&graph->edges[i].cost, factor);
    }
    scale_cost(&graph->unrecorded, factor);
}
