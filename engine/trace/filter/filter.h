/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_FILTER_FILTER_H
#define XP_TRACE_FILTER_FILTER_H

#include <apr_hash.h>

#include "engine/base/problem.h"
#include "engine/redact/redact.h"
#include "engine/trace/filter/keys.h"
#include "engine/trace/filter/network.h"

/*
 * A parsed filter expression (docs/search.md). It is immutable, and lives in the pool that it was
 * parsed in. A back end either calls xp_filter_matches() or translates the tree for its own engine.
 * Keys that stand for expressions, such as `ok`, are already expanded.
 */

enum {
    XP_FILTER_MAX_BYTES = 4096,
    XP_FILTER_MAX_DEPTH = 32,
    XP_FILTER_MAX_TERMS = 100,
};

typedef enum {
    XP_FILTER_AND,
    XP_FILTER_OR,
    XP_FILTER_NOT,
    XP_FILTER_TERM,
} xp_filter_kind_t;

/**
 * A key with several values matches if any value does. NOT_EQUAL needs values, none of them equal.
 */
typedef enum {
    XP_OP_PRESENT, /* for a boolean: is true */
    XP_OP_EQUAL,
    XP_OP_NOT_EQUAL,
    XP_OP_LESS,
    XP_OP_AT_MOST,
    XP_OP_GREATER,
    XP_OP_AT_LEAST,
    XP_OP_CONTAINS,
    XP_OP_BEGINS_WITH,
    XP_OP_ENDS_WITH,
} xp_op_t;

static inline bool xp_op_is_ordering(xp_op_t op)
{
    return op >= XP_OP_LESS && op <= XP_OP_AT_LEAST;
}

typedef struct xp_filter_t xp_filter_t;
struct xp_filter_t {
    xp_filter_kind_t kind;
    xp_needs_t needs;      /* the most that any of its terms needs */
    xp_filter_t *children; /* cheapest first; NOT has one */
    xp_filter_t *next;     /* sibling */

    /* A term. */
    const xp_key_t *key;
    const char *suffix;
    xp_op_t op;
    xp_key_value_t value; /* in the key's own unit; `text` is always set */

    /* How a term's text is compared. */
    const char *const *spellings; /* The texts that count as the value. Ends with NULL. */
    bool is_path;                 /* Compare with a URL's path and query, not the whole URL. */
    const xp_network_t *range;    /* If set, the value is this range of addresses. */
    const char *widened_to;       /* The value as redaction leaves it, if that differs; or NULL. */
};

/**
 * @param filter NULL for blank text, which matches every trace
 * @param rules those that redacted the traces
 */
bool xp_filter_parse(const xp_filter_t **filter, xp_problem_t *problem, const char *text,
                     const xp_redact_rules_t *rules, apr_pool_t *pool);

/** The first term that redaction has widened to other values too, or NULL. */
const xp_filter_t *xp_filter_widened_term(const xp_filter_t *filter);

bool xp_filter_matches(const xp_filter_t *filter, xp_subject_t *subject);

/** Both a condition on the summary alone, and a filter. Either may be NULL. */
const xp_filter_t *xp_filter_and(const xp_filter_t *term, const xp_filter_t *filter,
                                 apr_pool_t *pool);

/** A copy in which `endpoint = NAME` also finds the names that `renames` maps to NAME. */
xp_filter_t *xp_filter_with_renames(const xp_filter_t *filter, apr_hash_t *renames,
                                    apr_pool_t *pool);

/** The text as a string literal of the language. */
const char *xp_filter_quote(const char *text, apr_pool_t *pool);

/** The filter that selects the traces which have this group. */
const char *xp_group_condition(const xp_group_t *group, apr_pool_t *pool);

#endif
