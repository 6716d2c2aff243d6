/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/traffic.h"

#include <sched.h>
#include <string.h>

#include "engine/base/hot.h"

const uint64_t xp_traffic_bounds_us[XP_TRAFFIC_BUCKETS - 1] = {
    1000,   2500,    5000,    10000,   25000,    50000,    100000,   250000,
    500000, 1000000, 2500000, 5000000, 10000000, 30000000, 60000000,
};

XP_HOT void xp_traffic_record(xp_traffic_t *traffic, int status, uint64_t duration_us)
{
    unsigned shard = (unsigned)sched_getcpu() % XP_TRAFFIC_SHARDS;
    int class = status >= 100 && status < 600 ? status / 100 - 1 : XP_TRAFFIC_CLASSES - 1;
    int bucket = 0;

    while (bucket < XP_TRAFFIC_BUCKETS - 1 && duration_us > xp_traffic_bounds_us[bucket]) {
        bucket++;
    }
    atomic_fetch_add_explicit(&traffic->shards[shard][class].buckets[bucket], 1,
                              memory_order_relaxed);
    atomic_fetch_add_explicit(&traffic->shards[shard][class].sum_us, duration_us,
                              memory_order_relaxed);
}

void xp_traffic_read(uint64_t buckets[XP_TRAFFIC_BUCKETS], uint64_t *sum_us,
                     const xp_traffic_t *traffic, int status_class)
{
    memset(buckets, 0, XP_TRAFFIC_BUCKETS * sizeof *buckets);
    *sum_us = 0;
    for (int shard = 0; shard < XP_TRAFFIC_SHARDS; shard++) {
        *sum_us += traffic->shards[shard][status_class - 1].sum_us;
        for (int bucket = 0; bucket < XP_TRAFFIC_BUCKETS; bucket++) {
            buckets[bucket] += traffic->shards[shard][status_class - 1].buckets[bucket];
        }
    }
}
