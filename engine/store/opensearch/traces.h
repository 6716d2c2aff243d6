/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_TRACES_H
#define XP_STORE_OPENSEARCH_TRACES_H

#include "engine/store/opensearch/trace_document.h"

/* The parts of xp_opensearch_store. See store.h for what each does. */

/* trace_writer.c */

xp_store_writer_t *xp_opensearch_open_writer(const xp_store_config_t *config,
                                             xp_store_losses_t *losses, apr_pool_t *pool);
bool xp_opensearch_add(xp_store_writer_t *handle, const xp_trace_t *trace,
                       const xp_digest_t *digest);
void xp_opensearch_commit(xp_store_writer_t *handle, int64_t now_us, apr_pool_t *scratch);
const char *xp_opensearch_problem(const xp_store_writer_t *writer);

/* trace_reader.c */

typedef struct {
    xp_cluster_t *cluster;
    xp_index_set_t *indexes; /* Those of the present call's window. */
    const char *state_dir;
    const char *outage;       /* Why the cluster is not worth asking, or NULL. */
    int64_t oldest_us;        /* Older traces have expired, though their day's index may remain. */
    const xp_filter_t *sites; /* See xp_store_config_t. */
    xp_zstd_t *zstd;
    apr_pool_t *pool;
} xp_cluster_reader_t;

/** Make the following searches read only the indexes of the selection's window. */
apr_status_t xp_cluster_reader_select(const xp_cluster_reader_t *reader,
                                      const xp_selection_t *selection);

/** @param body the search's other members; the query is added to it */
apr_status_t xp_cluster_reader_search(json_t **reply, const xp_cluster_reader_t *reader,
                                      json_t *query, json_t *body, apr_pool_t *pool);

/** @return NULL if the hit's digest is damaged, which makes the reader's result incomplete */
xp_digest_t *xp_cluster_reader_digest(const xp_cluster_reader_t *reader, const json_t *hit,
                                      apr_pool_t *pool);

json_t *xp_selection_query(const xp_cluster_reader_t *reader, const xp_selection_t *selection);

/* trace_erase.c */

apr_status_t xp_opensearch_settle(xp_store_reader_t *handle);
apr_status_t xp_opensearch_erase(xp_store_reader_t *handle, const xp_trace_id_t *ids, size_t count);

/* trace_sample.c */

enum {
    XP_STRATA = 2 /* Ordinary and notable traces are sampled apart. Each set is a stratum. */
};

typedef struct {
    json_t *query;
    int64_t counts[XP_STRATA];
} xp_trace_counts_t;

/** Choose the selection's indexes, and count its stored traces. */
apr_status_t xp_trace_counts_take(xp_trace_counts_t *counts, const xp_cluster_reader_t *reader,
                                  const xp_selection_t *selection);

/** A query for all of a stratum, or if it is larger, for an even sample of about `most`. */
json_t *xp_trace_counts_sample(const xp_trace_counts_t *counts, int stratum, int64_t most,
                               apr_pool_t *pool);

/** The part of `whole` that falls to `before` … `before + part`, out of `parts`. */
int64_t xp_apportion(int64_t whole, int64_t before, int64_t part, int64_t parts);

/** @param traces how many stored traces the hit stands for */
typedef void xp_hit_visitor_t(const json_t *hit, int64_t traces, void *context);

/** Visit a sample of each stratum, whose `traces` add up to the stratum's count. */
apr_status_t xp_trace_counts_visit(const xp_trace_counts_t *counts,
                                   const xp_cluster_reader_t *reader, const char *stored_field,
                                   int64_t most, xp_hit_visitor_t *visit, void *context);

/* trace_totals.c */

apr_status_t xp_opensearch_aggregate(xp_aggregate_t *aggregate, xp_store_reader_t *handle,
                                     const xp_selection_t *selection);
apr_status_t xp_opensearch_merge(xp_profile_t *profile, xp_store_reader_t *handle,
                                 const xp_selection_t *selection);

#endif
