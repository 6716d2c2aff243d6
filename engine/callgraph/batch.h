/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_BATCH_H
#define XP_CALLGRAPH_BATCH_H

#include <apr_tables.h>

#include "engine/callgraph/sum.h"

/* Profiles on their way to the store, as one byte string that is stored whole or not at all. */

#define XP_BATCH_MAX_PROFILES 20000
#define XP_CALLGRAPH_MAX_ID 256
#define XP_CALLGRAPH_MAX_FILE 256

/** Where a graph came from. Both stores keep these values, in a field named `origin`. */
typedef enum {
    XP_GRAPH_FROM_UPLOAD = 0,
    XP_GRAPH_FROM_PROBE,
    XP_GRAPH_FROM_TRACED_PROBE, /* The id is that of a trace. */
} xp_graph_source_t;

/** What a list shows of a profile or an aggregate. */
typedef struct {
    int64_t edges;
    int64_t metrics;
    int64_t profiles;
    int64_t wt;
    int64_t cpu;
    int64_t io;
    int64_t peak_memory;
} xp_graph_summary_t;

void xp_graph_summarize(xp_graph_summary_t *summary, const xp_graph_t *graph);

/** Add a summary to another. The edges add up too, though the graphs may share some. */
void xp_graph_summary_add(xp_graph_summary_t *sum, const xp_graph_summary_t *summary);

/** Where a profile belongs. Its texts are clean names. */
typedef struct {
    const char *id;
    const char *labels; /* See labels.h. */
    const char *file;   /* The uploaded file's name, or "". */
    int64_t time;       /* Unix seconds. */
    xp_graph_source_t source;
} xp_profile_head_t;

typedef struct {
    xp_profile_head_t head;
    xp_graph_summary_t summary;
    xp_packed_t packed;
} xp_batch_item_t;

typedef struct xp_batch_t xp_batch_t;

xp_batch_t *xp_batch_make(apr_pool_t *pool);

/** @return XP_GRAPH_TOO_LARGE if the batch is full */
apr_status_t xp_batch_add(xp_batch_t *batch, const xp_profile_head_t *head,
                          const xp_graph_t *graph);

int xp_batch_count(const xp_batch_t *batch);

/** NULL while the batch is empty. */
const char *xp_batch_first_id(const xp_batch_t *batch);

/** Valid until the next addition. */
xp_bytes_t xp_batch_bytes(const xp_batch_t *batch);

/** Replace the batch by one in which each profile stands for `factor` of them. */
apr_status_t xp_batch_scale(xp_batch_t **batch, int64_t factor, apr_pool_t *pool);

/**
 * Check and read a batch from another process. Packed graphs are checked when summed.
 * @param items xp_batch_item_t, pointing into the bytes
 * @return XP_GRAPH_DAMAGED
 */
apr_status_t xp_batch_parse(apr_array_header_t **items, xp_bytes_t bytes, apr_pool_t *pool);

#endif
