/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_OBJECTS_H
#define XP_SAMPLER_OBJECTS_H

#include <link.h>

#include "engine/sampler/eh_frame.h"

/*
 * The executable and the libraries that this process has loaded. From 2.35 on, glibc finds the one
 * that holds an address without a lock. With an older glibc we keep a list of our own.
 */

typedef struct {
    xp_eh_frame_t table;
    uintptr_t link_map;
} xp_object_t;

/** Async-signal-safe. The object may be gone by now, so read it through an xp_memory_t. */
bool xp_object_find(xp_object_t *object, uintptr_t address);

/** Call this before xp_object_find(), and again to learn of new objects. One thread at a time. */
void xp_objects_refresh(void);

typedef int xp_object_visitor_t(struct dl_phdr_info *info, size_t size, void *data);

/** dl_iterate_phdr(), made safe against a fork in another thread. No object unloads meanwhile. */
void xp_objects_visit(xp_object_visitor_t *visitor, void *data);

/** For a visitor: has the loader finished relocating the object, which holds this address? */
bool xp_object_is_ready(const struct dl_phdr_info *info, uintptr_t address);

#endif
