/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_STORE_OPENSEARCH_TEMPLATES_H
#define XP_STORE_OPENSEARCH_TEMPLATES_H

#include "engine/store/opensearch/indexes.h"

/* OpenSearch creates an index when its first document arrives, from an index template. */

/** Create or replace the template for a kind's indexes. Do it before sending any document. */
apr_status_t xp_template_put(xp_cluster_t *cluster, const xp_index_kind_t *kind, apr_pool_t *pool);

/** Whether the reason for a refusal is that an index's copies do not suit the cluster's zones. */
bool xp_is_about_zones(const char *reason);

/**
 * Create an index from its template, unless it exists. A cluster with zones may refuse to do that
 * by itself, because it then checks its default number of replicas, and not the template's.
 */
apr_status_t xp_template_create_index(xp_cluster_t *cluster, const char *name, apr_pool_t *pool);

/**
 * Look for an index that was created without that template. Its documents cannot be read.
 * @param name set to the name of one such index, or to NULL
 */
apr_status_t xp_template_find_mismatch(const char **name, xp_cluster_t *cluster,
                                       const xp_index_kind_t *kind, apr_pool_t *pool);

#endif
