/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SHM_LAYOUT_H
#define XP_SHM_LAYOUT_H

#include <stddef.h>

/** Raise this with any change to a structure in the segment, or to a counter's position. */
#define XP_LAYOUT_VERSION 3U

#define XP_KIB ((size_t)1024)
#define XP_MIB (1024 * XP_KIB)

/* All of this is reserved when httpd starts. docs/safety.md states the sum. */
#define XP_HEADER_SIZE (64 * XP_KIB)
#define XP_MONITORS_SIZE (15 * XP_MIB)
#define XP_CATALOG_SIZE (4 * XP_MIB)
#define XP_TRACES_SIZE (10 * XP_MIB)
#define XP_SAMPLER_SIZE (4 * XP_MIB)
#define XP_CALLGRAPH_SIZE (3 * XP_MIB)

/**
 * Each region's offset. Offsets are compiled in, so a scribble cannot move one. A region is
 * page-aligned and starts as zeros, which must be a valid state for whatever lives there.
 */
typedef enum {
    XP_REGION_MONITORS = XP_HEADER_SIZE,
    XP_REGION_CATALOG = XP_REGION_MONITORS + XP_MONITORS_SIZE,
    XP_REGION_TRACES = XP_REGION_CATALOG + XP_CATALOG_SIZE,
    XP_REGION_SAMPLER = XP_REGION_TRACES + XP_TRACES_SIZE,
    XP_REGION_CALLGRAPH = XP_REGION_SAMPLER + XP_SAMPLER_SIZE,
    XP_REGIONS_END = XP_REGION_CALLGRAPH + XP_CALLGRAPH_SIZE,
} xp_region_t;

#endif
