/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/callgraphs.h"

#include <apr_escape.h>
#include <apr_strings.h>
#include <xxhash.h>

#include "engine/store/callgraph_db/db.h"
#include "engine/store/opensearch/graphs.h"

const char *xp_aggregate_id(const char *labels, int64_t start, apr_pool_t *pool)
{
    const char *text = apr_psprintf(pool, "%" APR_INT64_T_FMT "\n%s", start, labels);
    XXH128_canonical_t hash;

    XXH128_canonicalFromHash(&hash, XXH3_128bits(text, strlen(text)));
    return apr_pescape_hex(pool, hash.digest, sizeof hash.digest, 0);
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
