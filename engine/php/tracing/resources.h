/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_RESOURCES_H
#define XP_PHP_TRACING_RESOURCES_H

#include <stdint.h>
#include <sys/resource.h>

#include "engine/trace/trace.h"

/* A run's CPU time, memory and opcache. */

/** The figures at the run's beginning, and what has been noted since. */
typedef struct {
    struct rusage usage;
    uint64_t cpu_ns;
    size_t heap_peak;
    size_t largest_heap; /* that has been seen during a job */
    uint64_t memory_limit;
    xp_opcache_state_t opcache;
} xp_resources_t;

void xp_resources_install(void);
void xp_resources_begin(void);

/** 0 for none. */
uint64_t xp_resources_memory_limit(void);

/** At each sample of a job. */
void xp_resources_note_heap(void);

/** Note what must be read before PHP puts its settings back. */
void xp_resources_read_settings(void);

/** Write the RUN_END event. */
void xp_resources_write_end(uint64_t end_us);

#endif
