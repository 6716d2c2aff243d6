/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_PACK_H
#define XP_CALLGRAPH_PACK_H

#include "engine/base/buffer.h"
#include "engine/callgraph/graph.h"
#include "engine/base/bytes.h"

/*
 * A graph at rest is two byte strings, each starting with its format's version. Its shape is the
 * names and edges; its values are the edges' costs. Runs of one page mostly have the same shape,
 * so a store keeps each shape once, and a sum looks up its names once.
 *
 * Numbers are LEB128, and signed ones are folded first.
 *
 * shape:  version, symbol count, edge count, each name and a NUL, each edge's caller + 1, and each
 *         edge's callee. The last two are differences from the edge before.
 * values: version, edge count, metric bits, peak memory, then a column for each metric: its
 *         encoding, and one number or one for each edge. `io` is given less (wt - cpu).
 *         A sum in which some profiles lack a metric ends with their number, for each column.
 */

#define XP_PACK_VERSION 1

enum {
    XP_COLUMN_CONSTANT,
    XP_COLUMN_VARYING,
};

/** The hash of a shape. It is stored, so it must be the same in every release. */
typedef struct {
    unsigned char bytes[16];
} xp_shape_key_t;

typedef struct {
    xp_shape_key_t key;
    xp_bytes_t shape;
    xp_bytes_t values;
} xp_packed_t;

typedef struct xp_packer_t xp_packer_t;

xp_packer_t *xp_packer_make(apr_pool_t *pool);

/**
 * @param packed valid until the packer's next use
 * @return APR_ENOMEM
 */
apr_status_t xp_pack(xp_packed_t *packed, xp_packer_t *packer, const xp_graph_t *graph);

xp_shape_key_t xp_shape_key(xp_bytes_t shape);

#endif
