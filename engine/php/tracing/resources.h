/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_RESOURCES_H
#define XP_PHP_TRACING_RESOURCES_H

#include <stdint.h>

/* A run's CPU time, memory and opcache. */

void xp_resources_install(void);
void xp_resources_begin(void);

/** 0 for none. */
uint64_t xp_resources_memory_limit(void);

/** Note what must be read before PHP puts its settings back. */
void xp_resources_read_settings(void);

/** Write the RUN_END event. */
void xp_resources_write_end(uint64_t end_us);

#endif
