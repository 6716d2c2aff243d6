/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_NAME_H
#define XP_CALLGRAPH_NAME_H

#include <stdbool.h>

#include <apr_pools.h>

/*
 * The one spelling of symbols, labels and ids: control bytes and invalid UTF-8 become the text
 * \xNN. Queries use the same spelling.
 */

bool xp_name_is_clean(const char *bytes, size_t length);

/**
 * @param out room for four times the length; no NUL is added
 * @return the length written
 */
size_t xp_name_spell(char *out, const char *bytes, size_t length);

char *xp_name_clean(const char *bytes, size_t length, apr_pool_t *pool);

/** A clean name of at most `limit` bytes, ending in an ellipsis if it was cut. */
char *xp_name_shorten(const char *bytes, size_t length, size_t limit, apr_pool_t *pool);

/** The first "==>" in the bytes, or NULL. */
const char *xp_name_arrow(const char *bytes, size_t length);

#endif
