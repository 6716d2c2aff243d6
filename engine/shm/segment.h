/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_SEGMENT_H
#define XP_SHM_SEGMENT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <apr_pools.h>

#include "engine/base/settings.h"
#include "engine/shm/counters.h"
#include "engine/shm/layout.h"
#include "engine/shm/probe_registry.h"
#include "engine/shm/traffic.h"
#include "engine/shm/unreported.h"

/**
 * The memory that httpd's children, PHP's workers and the collector share: this header, then
 * the regions of layout.h. Any of them may die or scribble at any instruction, so a reader
 * checks every length, index and state that it takes from here. Root only ever writes to it.
 */
typedef struct {
    /* These four keep their place in every layout, so that any probe can say that it differs. */
    _Atomic uint64_t magic;
    _Atomic uint64_t epoch; /* Random; tells this segment from all others. */
    _Atomic uint32_t layout;
    _Atomic uint32_t foreign_probe_seen; /* Monotonic seconds; 0 for never. */

    _Atomic uint64_t settings_hash;
    xp_settings_t settings; /* Read it through xp_segment_read_settings. */

    _Alignas(64) struct {
        _Atomic uint64_t heartbeat_ns;      /* Of the drain thread. */
        _Atomic uint64_t work_heartbeat_ns; /* When the work thread last finished a step. */
        _Atomic uint32_t pid;
        _Atomic uint32_t restarts; /* After deaths; a reload's replacement does not count. */
    } collector;
    struct {
        _Atomic uint32_t waiting;     /* Traces read from the ring, not yet given to the store, */
        _Atomic uint32_t uncommitted; /* and those given. Both would die with the collector. */
        char problem[248];            /* Why it cannot store them, or "". */
        char graphs_problem[256];     /* Why it cannot store or send call graphs, or "". */
        /* The counters of lost traces when the collector last looked, and when that was. */
        _Atomic uint64_t noted_dropped;
        _Atomic uint64_t noted_unstored;
        _Atomic int64_t noted_us;
    } store;
    struct {
        _Atomic uint32_t seen; /* Monotonic seconds; 0 for never. */
        _Atomic uint32_t user;
    } refused; /* The last process that asked for the segment and was not admitted. */
    struct {
        _Atomic uint32_t limit;
        _Atomic uint32_t busy;
        _Atomic uint32_t idle; /* Of the busy: they only hold a connection. */
        _Atomic uint64_t counted_ns;
    } workers;                  /* httpd's, as its parent last counted them. */
    _Atomic int64_t watched_us; /* Unix time of the collector's last look for incidents. */
    char watch_problem[1024];   /* Why alerts are not sent or incidents not saved, or "". */
    _Alignas(64) xp_probe_registry_t probes;
    _Alignas(64) xp_unreported_t unreported;
    xp_traffic_t traffic;
    _Alignas(64) _Atomic uint64_t counters[XP_COUNTER_COUNT];
} xp_segment_t;

/**
 * Create a segment in a sealed memfd, which nobody can resize or remove, with all its pages
 * reserved. It stays mapped as long as the pool lasts.
 * @param file for other processes to attach to (see handover.h); the caller closes it
 */
apr_status_t xp_segment_create(xp_segment_t **segment, int *file, apr_pool_t *pool);

/** Write the identity and the settings. @return the settings' hash */
uint64_t xp_segment_publish(xp_segment_t *segment, uint64_t epoch, const xp_settings_t *settings);

/** Are the identity and the hash as they were published? The settings themselves are not read. */
bool xp_segment_is_published(const xp_segment_t *segment, uint64_t epoch, uint64_t settings_hash);

/**
 * Map a segment's file until the pool is cleared. The caller may then close the file.
 * @return APR_EBADF for a file that is not sealed, APR_EMISMATCH for another layout, APR_EAGAIN
 *         for another epoch or an overwritten header, or the system's error
 */
apr_status_t xp_segment_attach(xp_segment_t **segment, int file, uint64_t epoch, apr_pool_t *pool);

/** For a process that was told no epoch. @return 0 if the file cannot be read */
uint64_t xp_segment_epoch_of(int file);

/**
 * Take a private copy of the settings, and their hash, which changes when they do.
 * @return false if they are being written or were overwritten; the copy is then undefined
 */
bool xp_segment_read_settings(xp_settings_t *settings, uint64_t *hash, const xp_segment_t *segment);

/** Whether the collector has shown a sign of life in the last few seconds. */
bool xp_segment_has_collector(const xp_segment_t *segment);

static inline void *xp_segment_region(xp_segment_t *segment, xp_region_t region)
{
    return (char *)segment + region;
}

/** Safe in a signal handler. */
static inline void xp_count(xp_segment_t *segment, xp_counter_t counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&segment->counters[counter], amount, memory_order_relaxed);
}

#endif
