/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_FILTER_FILTER_VALUE_H
#define XP_TRACE_FILTER_FILTER_VALUE_H

#include "engine/base/scanner.h"
#include "engine/trace/filter/filter.h"

/* Reads the values of a filter, for filter_parse.c. On failure the scanner's problem says why. */

/** The next string between quotes, or the next word. */
bool xp_filter_read_text(const char **text, xp_scanner_t *in, apr_pool_t *pool);

/** Set the term's value, as its key and operator need it. */
bool xp_filter_read_value(xp_filter_t *term, xp_scanner_t *in, apr_pool_t *pool);

#endif
