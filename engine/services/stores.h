/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SERVICES_STORES_H
#define XP_SERVICES_STORES_H

#include "engine/store/callgraphs.h"
#include "engine/store/store.h"

/* Chooses between SQLite and OpenSearch, for traces and for call graphs. */

/** The back end that the directives choose, and its configuration, which points into them. */
const xp_store_t *xp_store_choose(xp_store_config_t *config, const xp_settings_t *settings,
                                  const xp_cluster_address_t *cluster);

/**
 * @param cluster XProfStore, or NULL
 * @param deadline on xp_clock_now()
 * @return APR_ENOENT if nothing was ever stored
 */
apr_status_t xp_callgraph_reader_open(xp_callgraph_reader_t **reader, const xp_settings_t *settings,
                                      const xp_cluster_address_t *cluster, uint64_t deadline,
                                      apr_pool_t *pool);

/** It touches no file until it is used. */
xp_callgraph_writer_t *xp_callgraph_writer_make(const xp_collector_t *collector);

/** Whether a status from either means that the store is damaged. */
bool xp_callgraphs_are_damaged(apr_status_t status);

#endif
