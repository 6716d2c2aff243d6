/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/store.h"

#include <apr_time.h>

#include "engine/store/shares.h"

const xp_store_t *xp_store_choose(xp_store_config_t *config, const xp_settings_t *settings,
                                  const xp_cluster_address_t *cluster)
{
    int64_t seconds = xp_clamp((int64_t)settings->retention_seconds, apr_time_sec(XP_NO_END_US));

    *config = (xp_store_config_t){
        .state_dir = settings->state_dir,
        .cluster = cluster,
        .max_bytes = settings->retention_bytes / 100 * XP_TRACES_SHARE_PERCENT,
        .max_age_us = apr_time_from_sec(seconds),
    };
    return cluster ? &xp_opensearch_store : &xp_sqlite_store;
}
