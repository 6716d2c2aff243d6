/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/services/stores.h"

#include <apr_time.h>

#include "engine/store/shares.h"
#include "engine/store/sqlite/callgraphs/db.h"
#include "engine/store/opensearch/graphs.h"

const xp_store_t *xp_store_choose(xp_store_config_t *config, const xp_settings_t *settings,
                                  const xp_cluster_address_t *cluster)
{
    int64_t seconds = xp_clamp((int64_t)settings->retention_seconds, apr_time_sec(XP_NO_END_US));

    *config = (xp_store_config_t){
        .state_dir = settings->state_dir,
        .cluster = cluster,
        .max_bytes = settings->retention_bytes / 100 * XP_TRACES_SHARE_PERCENT,
        .max_age_us = apr_time_from_sec(seconds),
        .slow_us = (int64_t)(settings->slow_ns / XP_NS_PER_US),
    };
    return cluster ? &xp_opensearch_store : &xp_sqlite_store;
}

apr_status_t xp_callgraph_reader_open(xp_callgraph_reader_t **reader, const xp_settings_t *settings,
                                      const xp_cluster_address_t *cluster, uint64_t deadline,
                                      apr_pool_t *pool)
{
    if (cluster) {
        *reader = xp_opensearch_graph_reader(settings, cluster, deadline, pool);
        return APR_SUCCESS;
    }
    return xp_cgdb_open_reader(reader, settings->state_dir, deadline, pool);
}

xp_callgraph_writer_t *xp_callgraph_writer_make(const xp_collector_t *collector)
{
    xp_callgraph_writer_t *local = xp_cgdb_make_writer(collector);

    return collector->cluster ? xp_opensearch_graph_writer(local, collector) : local;
}

bool xp_callgraphs_are_damaged(apr_status_t status)
{
    return status == XP_DB_DAMAGED;
}
