/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_FILTER_SPELLINGS_H
#define XP_TRACE_FILTER_SPELLINGS_H

#include "engine/trace/filter/filter.h"

/*
 * People type a value as they see it, but a trace holds it as the client sent it, and redacted.
 * So a term looks for every spelling that its value may have in a trace.
 */

/**
 * Set the term's spellings, is_path and widened_to, from its key, operator and value.
 * @param any_scheme a whole URL also matches with the other of http and https
 */
void xp_spellings_list(xp_filter_t *term, bool any_scheme, const xp_redact_rules_t *rules,
                       apr_pool_t *pool);

#endif
