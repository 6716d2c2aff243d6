/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_GRAPH_H
#define XP_CALLGRAPH_GRAPH_H

#include <stdbool.h>
#include <stdint.h>

#include <apr_pools.h>

/*
 * One XHProf profile, or the sum of many: named symbols, and the cost of each caller-to-callee
 * edge. A graph belongs to one thread. It needs only APR, so the probe may use it.
 */

/** The year 10000, in Unix seconds. */
#define XP_END_OF_TIME INT64_C(253402300800)

#define XP_GRAPH_ROOT "main()"
#define XP_GRAPH_ARROW "==>"

#define XP_GRAPH_MAX_EDGES 1000000
#define XP_GRAPH_MAX_SYMBOLS 1000000
#define XP_GRAPH_MAX_NAME_BYTES ((apr_size_t)64 << 20) /* All names together. */

/** The caller of an entry without an arrow, such as the root's. */
#define XP_NO_SYMBOL UINT32_MAX

/** Stored graphs depend on this order: append only. */
typedef enum {
    XP_METRIC_CT,     /* Calls. */
    XP_METRIC_WT,     /* Wall time in µs. */
    XP_METRIC_CPU,    /* CPU time in µs. */
    XP_METRIC_IO,     /* Wall time off the CPU in µs. Signed, as coarse CPU clocks overshoot. */
    XP_METRIC_MU,     /* Change of memory use in bytes. */
    XP_METRIC_PMU,    /* Growth of peak memory use in bytes. */
    XP_METRIC_MEM_NA, /* Allocations. */
    XP_METRIC_MEM_NF, /* Frees. */
    XP_METRIC_MEM_AA, /* Bytes allocated. */
    XP_METRIC_AS,     /* How many profiles contain the edge. */
    XP_METRIC_COUNT
} xp_metric_t;

#define XP_METRIC_BIT(metric) (1U << (metric))

/** Each metric's name in XHProf files. */
extern const char *const xp_metric_names[XP_METRIC_COUNT];

typedef struct {
    int64_t of[XP_METRIC_COUNT];
} xp_cost_t;

typedef struct {
    uint32_t caller; /* XP_NO_SYMBOL for an entry without an arrow. */
    uint32_t callee;
    xp_cost_t cost; /* Inclusive. */
} xp_edge_t;

typedef struct xp_graph_index_t xp_graph_index_t;

typedef struct {
    xp_edge_t *edges; /* In the order they were added. Adding an edge may move them. */
    uint32_t edge_count;
    uint32_t symbol_count; /* Symbols are numbered from 0 in the order they were added. */
    unsigned metrics;      /* XP_METRIC_BIT of each metric that was recorded. */
    int64_t peak_memory;   /* The largest root pmu among the profiles summed. */
    xp_cost_t unrecorded;  /* For each metric, how many of the profiles summed lack it. */
    xp_graph_index_t *index;
} xp_graph_t;

/** An empty graph, freed with the pool. It uses malloc, and reports failure to grow. */
xp_graph_t *xp_graph_make(apr_pool_t *pool);

/** Empty the graph but keep its memory. */
void xp_graph_clear(xp_graph_t *graph);

/**
 * Find or add a symbol. The name may hold any bytes: control bytes and invalid UTF-8 become the
 * text \xNN.
 * @return false at a limit or when memory is short
 */
bool xp_graph_intern(uint32_t *symbol, xp_graph_t *graph, const char *name, apr_size_t length);

/** The symbol with this name, or XP_NO_SYMBOL. */
uint32_t xp_graph_find(const xp_graph_t *graph, const char *name);

/** Valid UTF-8 without control bytes. Adding a symbol may move it. */
const char *xp_graph_name(const xp_graph_t *graph, uint32_t symbol);
apr_size_t xp_graph_name_length(const xp_graph_t *graph, uint32_t symbol);

/** Find an edge, or add it with no cost. NULL at the limit or when memory is short. */
xp_edge_t *xp_graph_edge(xp_graph_t *graph, uint32_t caller, uint32_t callee);

/** Give an edge another caller, which must not call its callee yet. False if memory is short. */
bool xp_graph_move_edge(xp_graph_t *graph, xp_edge_t *edge, uint32_t caller);

/** Make room for about this many edges at once, which is quicker than growing to it. */
void xp_graph_expect(xp_graph_t *graph, uint32_t edge_count);

/**
 * Complete one freshly measured profile. Set `metrics` and the edges' costs first, with the
 * root as the edge from XP_NO_SYMBOL to XP_GRAPH_ROOT; this derives `as`, `io` and the peak.
 */
void xp_graph_finish(xp_graph_t *graph);

/** The inclusive cost of XP_GRAPH_ROOT. Its `as` is the number of profiles. */
void xp_graph_total(xp_cost_t *total, const xp_graph_t *graph);

/** Make one profile stand for `factor` of them. The peak stays as it is. */
void xp_graph_scale(xp_graph_t *graph, int64_t factor);

/* Sums stop at the ends of the range instead of wrapping. */

static inline int64_t xp_saturating_add(int64_t a, int64_t b)
{
    int64_t sum;

    if (__builtin_add_overflow(a, b, &sum)) {
        return b < 0 ? INT64_MIN : INT64_MAX;
    }
    return sum;
}

static inline int64_t xp_saturating_subtract(int64_t a, int64_t b)
{
    int64_t difference;

    if (__builtin_sub_overflow(a, b, &difference)) {
        return b > 0 ? INT64_MIN : INT64_MAX;
    }
    return difference;
}

/** Add costs within one profile or one sum: metrics add up, and `as` takes the larger. */
void xp_cost_include(xp_cost_t *sum, const xp_cost_t *cost);

#endif
