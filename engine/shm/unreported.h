/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_UNREPORTED_H
#define XP_SHM_UNREPORTED_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Counts the requests that httpd handed to PHP and that no probe reported on. Each pair of a site
 * and a handler is counted apart, so that a pool without the probe shows among pools that have it.
 * Any process may write or read. A race may spoil a count or a name until the next request.
 */

enum {
    XP_UNREPORTED_SIZE = 32,
    XP_UNREPORTED_MEMORY_SECONDS = 600,
};

typedef struct {
    _Atomic uint64_t key;
    _Atomic uint32_t count; /* Since a probe last reported on one. */
    _Atomic uint32_t seen;  /* Monotonic seconds. */
    char site[80];
    char handler[96];
} xp_unreported_entry_t;

typedef struct {
    xp_unreported_entry_t entries[XP_UNREPORTED_SIZE];
} xp_unreported_t;

/** Note the end of a PHP request. While probes report, this writes nothing. */
void xp_unreported_note(xp_unreported_t *table, const char *site, const char *handler,
                        bool was_reported);

/** @return the entry's count, or 0 if it is unused, old or overwritten */
uint32_t xp_unreported_count(const xp_unreported_entry_t *entry);

#endif
