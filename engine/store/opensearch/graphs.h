/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_GRAPHS_H
#define XP_STORE_OPENSEARCH_GRAPHS_H

#include "engine/encoding/zstd.h"
#include "engine/store/callgraphs.h"
#include "engine/store/opensearch/indexes.h"

/*
 * Call graphs in the cluster: a document for each profile, in the index of the day on which it
 * was written. `shape` and `values` are its packed form, compressed; `lot` is a hash of its id,
 * which orders profiles that were written in the same microsecond.
 */
extern const xp_index_kind_t xp_graph_index_kind;

/**
 * The cluster must not be waited for, yet an upload is answered only when it is checked, known to
 * be new, and on disk. So each batch goes to the local store first, and then into an outbox.
 */
xp_callgraph_writer_t *xp_opensearch_graph_writer(xp_callgraph_writer_t *local,
                                                  const xp_collector_t *collector);

/** A profile's document, for the caller to free. NULL if memory is short. */
json_t *xp_graph_document(const xp_batch_item_t *item, int64_t written_us, xp_zstd_t *zstd,
                          apr_pool_t *pool);

xp_callgraph_reader_t *xp_opensearch_graph_reader(const xp_settings_t *settings,
                                                  const xp_cluster_address_t *cluster,
                                                  uint64_t deadline, apr_pool_t *pool);

#endif
