/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_SAMPLING_SAMPLING_H
#define XP_PHP_SAMPLING_SAMPLING_H

#include "engine/php/core/probe.h"
#include "engine/sampler/runtime.h"

/** The probe's part for /prof sessions: it gives the sampler PHP's frames and allocations. */
extern const xp_part_t xp_sampling_part;

/** Once opcache has started, in the process that workers are forked from. It speeds up walks. */
void xp_sampling_find_opcache(void);

/** xp_runtime_t's walk. PHP may be stopped at any instruction, so it trusts no pointer. */
void xp_sampling_walk(xp_script_stack_t *stack, xp_memory_t *memory);

/* Counting what PHP's allocator hands out. All but the first run on PHP's thread. */

void xp_heap_post_startup(void);
void xp_heap_begin_request(const xp_sampler_link_t *link);

/** Hook the heap, if a request and an alloc session are running. Async-signal-safe. */
void xp_heap_watch(void);

/** Must come before the engine frees the request's memory, which it skips on a hooked heap. */
void xp_heap_end_request(void);

#endif
