/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_SYMBOLS_H
#define XP_SAMPLER_SYMBOLS_H

#include <apr_pools.h>

#include "engine/sampler/library.h"

/** The functions of one library, by address. For the collector's work thread: it reads files. */
typedef struct xp_symbols_t xp_symbols_t;

/**
 * Read the library's own symbols and those of its debug file, where one is installed. A file is
 * used only if its build id is the loaded library's. Never fails: the table may be empty.
 */
xp_symbols_t *xp_symbols_load(const xp_library_t *library, apr_pool_t *pool);

/** The name of the function whose bytes include `address`, or NULL. Never a neighbour's. */
const char *xp_symbols_find(const xp_symbols_t *symbols, uint64_t address, apr_pool_t *pool);

#endif
