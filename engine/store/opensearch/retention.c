/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/retention.h"

#include <apr_escape.h>
#include <apr_network_io.h>
#include <apr_strings.h>
#include <apr_time.h>

#include "engine/base/hash.h"
#include "engine/base/log.h"
#include "engine/store/opensearch/templates.h"
#include "engine/time/zone.h"

/* By then the day's last records have arrived, and the cluster has flushed them. */
#define MERGE_DELAY_SECONDS 3600
#define MERGE_RETRY_SECONDS 3600

static json_t *describe(apr_pool_t *pool)
{
    return xp_json_pack(pool, "{s{si} s{sb s{s{ss} s{ss} s{ss}}}}", "settings", "number_of_shards",
                        1, "mappings", "dynamic", false, "properties", "host", "type", "keyword",
                        "max_age", "type", "long", "until", "type", "date");
}

static const xp_index_kind_t RETENTION_KIND = {"retention", 1, describe, NULL};

/** What the cluster knows of all servers. Times are in seconds. */
typedef struct {
    int64_t now;          /* By the cluster's clock; 0 if the index does not exist yet. */
    int64_t longest_age;  /* Among the documents that still count. */
    const json_t *lapsed; /* Search hits: some of the documents that count no more. */
} fleet_t;

static apr_status_t read_fleet(fleet_t *fleet, xp_cluster_t *cluster, apr_pool_t *pool)
{
    /* A date_range states its bound in the reply. That tells the cluster's time to an account that
     * may only search. */
    json_t *current =
        json_pack("{s{ss s[{ss}]} s{s{s{ss}}}}", "date_range", "field", "until", "ranges", "from",
                  "now", "aggs", "longest", "max", "field", "max_age");
    json_t *search = xp_json_pack(pool, "{s{so} s{s{s{ss}}}}", "aggs", "current", current,
                                  "post_filter", "range", "until", "lt", "now");
    xp_index_set_t indexes = {.names = xp_index_pattern(cluster->address, &RETENTION_KIND, pool)};
    json_t *reply;
    apr_status_t rv = xp_indexes_search(&reply, cluster, &indexes, search, pool);
    const json_t *bucket = xp_json_at(reply, "aggregations.current.buckets.0");

    *fleet = (fleet_t){xp_json_number_at(bucket, "from") / 1000,
                       xp_json_number_at(bucket, "longest.value"), xp_json_at(reply, "hits.hits")};
    return rv;
}

static const char *index_name(const xp_cluster_t *cluster, apr_pool_t *pool)
{
    return apr_pstrcat(pool, cluster->address->prefix, "-retention-v1-all", NULL);
}

/** Without the timeout, OpenSearch would wait a minute for a shard that is unassigned. */
static const char *document_path(const xp_cluster_t *cluster, const char *id, apr_pool_t *pool)
{
    return apr_psprintf(pool, "/%s/_doc/%s?timeout=5s", index_name(cluster, pool), id);
}

static apr_status_t renew(xp_cluster_t *cluster, const xp_retention_t *retention, int64_t now,
                          apr_pool_t *pool)
{
    json_int_t max_age = apr_time_sec(retention->max_age_us);
    char host[APRMAXHOSTLEN + 1] = "";
    json_t *reply;

    (void)apr_gethostname(host, sizeof host, pool);
    const char *id = apr_psprintf(pool, "%016" APR_UINT64_T_HEX_FMT,
                                  xp_hash_text(retention->outbox, xp_hash_text(host, 0)));
    json_t *document = xp_json_pack(pool, "{so sI sI}", "host", xp_json_text(host), "max_age",
                                    max_age, "until", (now + max_age) * 1000);
    return xp_cluster_call(&reply, cluster, "PUT", document_path(cluster, id, pool),
                           xp_json_dump(document, pool), pool);
}

/** Otherwise a fleet whose machines come and go would fill the index. */
static void delete_lapsed(xp_cluster_t *cluster, const json_t *hits, apr_pool_t *pool)
{
    for (size_t i = 0; i < json_array_size(hits); i++) {
        const char *id =
            apr_pescape_path_segment(pool, xp_json_string_at(json_array_get(hits, i), "_id"));
        json_t *reply;

        (void)xp_cluster_call(&reply, cluster, "DELETE", document_path(cluster, id, pool), NULL,
                              pool);
    }
}

/** It is deleted once it has lapsed, and can then be claimed again. */
static apr_status_t put_claim(xp_cluster_t *cluster, const char *path, int64_t until,
                              apr_pool_t *pool)
{
    json_t *document = xp_json_pack(pool, "{sI}", "until", (json_int_t)until * 1000);
    json_t *reply;

    return xp_cluster_call(&reply, cluster, "PUT", path, xp_json_dump(document, pool), pool);
}

/**
 * A node keeps each record's JSON for its replicas until a merge drops it, and that is two thirds
 * of an index of traces. Only the server that creates the day's document asks for the merge,
 * because a node would queue every such request.
 */
static void merge_last_day(xp_cluster_t *cluster, const xp_index_kind_t *kind, int64_t now,
                           apr_pool_t *pool)
{
    const char *name =
        xp_index_name(cluster->address, kind, now - XP_DAY_SECONDS - MERGE_DELAY_SECONDS, pool);
    const char *claim = document_path(cluster, name, pool);
    const char *merge =
        apr_psprintf(pool, "/%s/_forcemerge?max_num_segments=1&wait_for_completion=false", name);
    json_t *reply;

    if (put_claim(cluster, apr_pstrcat(pool, claim, "&op_type=create", NULL), now + XP_DAY_SECONDS,
                  pool) == APR_SUCCESS &&
        xp_cluster_call(&reply, cluster, "POST", merge, NULL, pool) == XP_CLUSTER_FAILED) {
        xp_log(XP_LOG_WARNING, 0, "the index %s is not merged: %s", name, xp_cluster_failure());
        (void)put_claim(cluster, claim, now + MERGE_RETRY_SECONDS, pool);
    }
}

apr_status_t xp_retention_apply(xp_cluster_t *cluster, const xp_index_kind_t *kind,
                                const xp_retention_t *retention, int64_t now_us, apr_pool_t *pool)
{
    int64_t now = apr_time_sec(now_us);
    int64_t age = apr_time_sec(retention->max_age_us);
    fleet_t fleet;
    apr_status_t rv = xp_template_put(cluster, &RETENTION_KIND, pool);

    rv = rv == APR_SUCCESS ? read_fleet(&fleet, cluster, pool) : rv;
    if (rv == APR_SUCCESS && fleet.now == 0) {
        rv = xp_template_create_index(cluster, index_name(cluster, pool), pool);
        rv = rv == APR_SUCCESS ? renew(cluster, retention, now, pool) : rv;
        rv = rv == APR_SUCCESS ? read_fleet(&fleet, cluster, pool) : rv;
    }
    if (rv != APR_SUCCESS || fleet.now == 0) {
        return rv;
    }
    now = fleet.now < now ? fleet.now : now;
    age = fleet.longest_age > age ? fleet.longest_age : age;

    /* A cluster whose disk is full refuses to write, and only deleting will make room. */
    rv = xp_indexes_expire(cluster, kind, now - age, pool);
    delete_lapsed(cluster, fleet.lapsed, pool);
    merge_last_day(cluster, kind, fleet.now, pool);
    return rv == APR_SUCCESS ? renew(cluster, retention, fleet.now, pool) : rv;
}
