/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_TRAFFIC_H
#define XP_SHM_TRAFFIC_H

#include <stdatomic.h>
#include <stdint.h>

enum {
    XP_TRAFFIC_CLASSES = 5, /* 1xx to 5xx */
    XP_TRAFFIC_BUCKETS = 16,
    XP_TRAFFIC_SHARDS = 8,
};

/**
 * Every request since the segment was made, by status and duration. It is never emptied, unlike
 * an xp_histogram_t, so it is exact at any moment and needs no collector. Any process may record
 * or read. Each CPU has a shard, so busy workers share no cache line.
 */
typedef struct {
    struct {
        _Alignas(64) _Atomic uint64_t sum_us;
        _Atomic uint64_t buckets[XP_TRAFFIC_BUCKETS];
    } shards[XP_TRAFFIC_SHARDS][XP_TRAFFIC_CLASSES];
} xp_traffic_t;

/** The longest duration in each bucket but the last, which has no end. */
extern const uint64_t xp_traffic_bounds_us[XP_TRAFFIC_BUCKETS - 1];

/** A status that HTTP does not define counts as 5xx. */
void xp_traffic_record(xp_traffic_t *traffic, int status, uint64_t duration_us);

/** @param status_class from 1 to 5 */
void xp_traffic_read(uint64_t buckets[XP_TRAFFIC_BUCKETS], uint64_t *sum_us,
                     const xp_traffic_t *traffic, int status_class);

#endif
