/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_PROBE_REGISTRY_H
#define XP_SHM_PROBE_REGISTRY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/** How a probe can time user functions. */
typedef enum {
    XP_TIMING_NONE,
    XP_TIMING_PATCH,
    XP_TIMING_OBSERVER,
} xp_timing_t;

/** What a kind of probe says of itself. Workers that say the same share one entry. */
typedef struct {
    char sapi[32];
    char php_version[32];
    char version[24];
    uint32_t is_off;   /* It records nothing at all. */
    uint32_t timing;   /* xp_timing_t */
    char message[256]; /* Why it is off or its timing is XP_TIMING_NONE, and the remedy. */
} xp_probe_info_t;

enum {
    XP_PROBE_REGISTRY_SIZE = 8
};

/** The kinds of probe that have served a request. A new kind evicts the longest silent one. */
typedef struct {
    struct {
        _Atomic uint64_t key;      /* The hash of info. */
        _Atomic int64_t last_seen; /* Unix seconds. */
        xp_probe_info_t info;
    } entries[XP_PROBE_REGISTRY_SIZE];
} xp_probe_registry_t;

/** @param info zero-filled before it was set */
void xp_probe_registry_add(xp_probe_registry_t *registry, const xp_probe_info_t *info, int64_t now);

/** @return false if that entry is empty, half written or damaged */
bool xp_probe_registry_read(xp_probe_info_t *info, int64_t *last_seen,
                            const xp_probe_registry_t *registry, int index);

#endif
