/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_CATALOG_H
#define XP_MONITOR_CATALOG_H

#include "engine/shm/segment.h"

/*
 * The functions, classes and methods that PHP has loaded, and what each one's code calls. Probes
 * write it and API handlers read it, all at once and without locks.
 *
 * Everything is interned and nothing is removed, so publishing the same code again, as after a
 * deployment to a new directory, takes no more room. A writer that dies wastes a few bytes.
 * Readers stay within the region whatever was scribbled there, but may then get any bytes.
 */
typedef struct xp_catalog_t xp_catalog_t;

/** A name that was declared or referred to; 0 is none. */
typedef uint32_t xp_symbol_t;

typedef enum {
    XP_SYMBOL_FUNCTION = 1,
    XP_SYMBOL_CLASS,
    XP_SYMBOL_METHOD, /* Its owner is its class, or 0 where a call does not say which. */
} xp_symbol_kind_t;

/**
 * Marks a callee that is a guess: a namespaced function that may fall back to the global one, or a
 * method whose class was guessed from a variable's name.
 */
#define XP_SYMBOL_UNSURE 0x80000000U

#define XP_CATALOG_NAME_MAX 255
#define XP_CATALOG_LINKS_MAX 512

enum {
    XP_SYMBOL_DECLARED = 1 << 0,
    XP_SYMBOL_BUILT_IN = 1 << 1,
    XP_SYMBOL_ABSTRACT = 1 << 2, /* a method without code, or a class without such a method */
};

typedef struct {
    xp_symbol_kind_t kind;
    xp_symbol_t owner;
    const char *name; /* In the region, and not terminated. */
    size_t length;
    uint32_t flags;
    /* A function's callees; a class's traits, parent and interfaces, in that order. */
    const xp_symbol_t *links;
    size_t link_count;
} xp_symbol_info_t;

static inline xp_catalog_t *xp_catalog_of(xp_segment_t *segment)
{
    return xp_segment_region(segment, XP_REGION_CATALOG);
}

/** Names are compared without regard to case. @return 0 if the catalog is full or the name long */
xp_symbol_t xp_catalog_intern(xp_catalog_t *catalog, xp_symbol_kind_t kind, xp_symbol_t owner,
                              const char *name, size_t length);

/** Declares a symbol, in place of any earlier declaration. @return 0 as xp_catalog_intern does */
xp_symbol_t xp_catalog_declare(xp_catalog_t *catalog, const xp_symbol_info_t *info);

xp_symbol_t xp_catalog_find(const xp_catalog_t *catalog, xp_symbol_kind_t kind, xp_symbol_t owner,
                            const char *name, size_t length);

/** @return false, with `info` empty, if there is no such symbol */
bool xp_catalog_read(xp_symbol_info_t *info, const xp_catalog_t *catalog, xp_symbol_t symbol);

/** Steps through the declared symbols, in no order. Start with a cursor of 0. @return 0 at the end
 */
xp_symbol_t xp_catalog_next(xp_symbol_info_t *info, uint32_t *cursor, const xp_catalog_t *catalog);

/** Which versions of which files were published. Old ones may be forgotten. */
bool xp_catalog_has_file(const xp_catalog_t *catalog, uint64_t key);
void xp_catalog_add_file(xp_catalog_t *catalog, uint64_t key);

#endif
