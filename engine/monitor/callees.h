/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_CALLEES_H
#define XP_MONITOR_CALLEES_H

#include <apr_tables.h>

#include "engine/monitor/catalog.h"
#include "engine/monitor/query.h"

/**
 * What a PHP function's code calls, in the order of the code: each once, and each a valid query
 * that names the declaring class. A call whose target cannot be told is left out.
 * @return an array of `const char *`, empty if the function is unknown
 */
apr_array_header_t *xp_callees_of(const xp_catalog_t *catalog, const xp_mfa_t *mfa,
                                  apr_pool_t *pool);

#endif
