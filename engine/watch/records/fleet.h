/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_RECORDS_FLEET_H
#define XP_WATCH_RECORDS_FLEET_H

#include "engine/base/bytes.h"
#include "engine/store/opensearch/cluster.h"

/*
 * Shares records through the index PREFIX-watch-v1-all, so that each server of a fleet shows the
 * deploys and incidents of all. A record is one document, and its details are another.
 */

/** Make the index, unless it exists. Call it before writing. */
apr_status_t xp_fleet_prepare(xp_cluster_t *cluster, apr_pool_t *pool);

/** @param records set to an array of the latest 2,000, which the pool frees */
apr_status_t xp_fleet_list(json_t **records, xp_cluster_t *cluster, apr_pool_t *pool);

/** @return APR_EEXIST if the record must be new, and another server has written that id */
apr_status_t xp_fleet_put(xp_cluster_t *cluster, const json_t *record, bool must_be_new,
                          apr_pool_t *pool);

apr_status_t xp_fleet_put_details(xp_cluster_t *cluster, const json_t *record, xp_bytes_t details,
                                  apr_pool_t *pool);

/** @return APR_ENOENT if the record has none */
apr_status_t xp_fleet_get_details(xp_bytes_t *details, xp_cluster_t *cluster, const char *id,
                                  apr_pool_t *pool);

/** A record and its details. */
apr_status_t xp_fleet_delete(xp_cluster_t *cluster, const char *id, apr_pool_t *pool);

/** Delete some of the records that have expired by the cluster's clock, whoever wrote them. */
apr_status_t xp_fleet_expire(xp_cluster_t *cluster, apr_pool_t *pool);

#endif
