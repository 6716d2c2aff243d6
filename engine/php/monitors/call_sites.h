/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_MONITORS_CALL_SITES_H
#define XP_PHP_MONITORS_CALL_SITES_H

#include "engine/monitor/catalog.h"
#include "engine/php/core/compat.h"

/** Distinct symbols, in the order of their first mention. */
typedef struct {
    xp_symbol_t symbols[XP_CATALOG_LINKS_MAX];
    size_t count;
} xp_links_t;

/** Ignores 0, a repeat, and what does not fit. */
void xp_links_add(xp_links_t *links, xp_symbol_t symbol);

/**
 * Adds what a function's opcodes call, its closures included. Names are left as written, since
 * what they refer to may not be loaded yet; engine/monitor/callees.c resolves them.
 */
void xp_call_sites_find(xp_links_t *links, xp_catalog_t *catalog, const zend_op_array *code);

/** The class that this one extends, whether or not it has been linked yet; or NULL. */
static inline const zend_string *xp_parent_name(const zend_class_entry *class)
{
    return class->parent != NULL && (class->ce_flags & ZEND_ACC_RESOLVED_PARENT)
               ? class->parent->name
               : class->parent_name;
}

#endif
