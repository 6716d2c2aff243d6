/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_FILTER_ADVICE_H
#define XP_TRACE_FILTER_ADVICE_H

#include <stdbool.h>

#include <apr_pools.h>

/**
 * What to tell someone who wrote `word` where a filter needs a key. The advice is made from the
 * person's own text, so that it finds what they were looking for.
 * @param follows_key the word stands after a key that has no operator, so it may be meant as one
 * @param comparison the operator and the value after the word, as typed; or ""
 */
const char *xp_filter_advice(const char *word, bool follows_key, const char *comparison,
                             apr_pool_t *pool);

#endif
