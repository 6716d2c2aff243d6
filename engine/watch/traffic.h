/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_TRAFFIC_H
#define XP_WATCH_TRAFFIC_H

#include "engine/encoding/json.h"
#include "engine/shm/traffic.h"
#include "engine/trace/analysis/summary.h"
#include "engine/watch/table.h"

/*
 * Counts PHP's requests by site and endpoint, for /metrics. Prometheus keeps a series for each set
 * of labels, so only the first endpoints get their own. Later ones are their site's "(other)", and
 * later sites are "(other)" too.
 */

enum {
    XP_MAX_LABELLED_ENDPOINTS = 200,
    XP_MAX_LABELLED_SITES = 100,
};

void xp_endpoint_traffic_init(xp_table_t *traffic, apr_pool_t *pool);

void xp_endpoint_traffic_add(xp_table_t *traffic, const xp_summary_t *summary);

/** A new array of {vhost, endpoint, failures, sum_us, buckets}, by xp_traffic_bounds_us. */
json_t *xp_endpoint_traffic_json(const xp_table_t *traffic);

#endif
