/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_MATCHER_H
#define XP_MONITOR_MATCHER_H

#include "engine/base/text.h"
#include "engine/monitor/invocation.h"
#include "engine/monitor/query.h"

/**
 * A query made ready to run in this process. It never changes once made, so any number of threads
 * may use it. Using it takes no lock, allocates nothing and runs none of the site's code.
 */
typedef struct xp_matcher_t xp_matcher_t;

/** Bytes of a grid label, with its terminator. */
#define XP_LABEL_SIZE 96

/**
 * Copies a query, which may lie in the segment, validates the copy and compiles it. Uses malloc,
 * not a pool: monitors come and go for as long as a worker lives.
 * @return NULL if the query is damaged or memory is short
 */
xp_matcher_t *xp_matcher_create(const xp_query_t *query);

/** Accepts NULL. */
void xp_matcher_destroy(xp_matcher_t *matcher);

/** The validated copy. */
const xp_query_t *xp_matcher_query(const xp_matcher_t *matcher);

/** At entry: does the call pass the arity, the literal parameters and the guard? */
bool xp_matcher_accepts_call(const xp_matcher_t *matcher, const xp_invocation_t *call);

/** At exit: does the outcome pass retmatch? True if there is none. */
bool xp_matcher_accepts_outcome(const xp_matcher_t *matcher, const xp_invocation_t *call);

/** At entry: appends a capture's `args`: message()'s terms, or else all arguments. */
void xp_matcher_render_arguments(xp_text_t *text, const xp_matcher_t *matcher,
                                 const xp_invocation_t *call);

/** At exit: appends a capture's `res`. */
static inline void xp_invocation_render_outcome(xp_text_t *text, const xp_invocation_t *call)
{
    call->ops->render_outcome(text, call);
}

/** At entry: the call's row in a grid. Valid UTF-8, in brackets, free of `<`, `>` and `&`. */
void xp_matcher_label(char label[XP_LABEL_SIZE], const xp_matcher_t *matcher,
                      const xp_invocation_t *call);

#endif
