/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_QUERY_H
#define XP_MONITOR_QUERY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/problem.h"

/*
 * A monitor's query (docs/queries.md): what to watch, and how to graph it. Guards, retmatch and
 * message() are evaluated by an xp_matcher_t (matcher.h), which each process builds for itself.
 */

#define XP_QUERY_TEXT_MAX 2048 /* bytes of a query */
#define XP_QUERY_NAME_MAX 255  /* bytes of a class, function, module or hook name */
#define XP_QUERY_ARGUMENTS_MAX 255
#define XP_QUERY_ENUM_DEFAULT 10
#define XP_QUERY_ENUM_MIN 2
#define XP_QUERY_ENUM_MAX 100

#define XP_ARITY_ANY (-1) /* written "_" */

#define XP_MFA_FUNCTIONS "php:" /* the `mod` of every PHP function */
#define XP_MFA_HOOKS "hook:"    /* starts the `mod` of every hook */

typedef enum {
    XP_TARGET_FUNCTION = 1, /* {"php:", "App\slugify", any} */
    XP_TARGET_METHOD,       /* {"App\Conn", "query", any} */
    XP_TARGET_HOOK,         /* {"hook:mod_rewrite", "translate_name", 1} */
    XP_TARGET_REQUEST       /* {"hook:core", "request", 1} */
} xp_target_kind_t;

/** A monitor's identity. Names keep the user's case and have no leading backslash. */
typedef struct {
    int32_t kind;  /* xp_target_kind_t */
    int32_t arity; /* XP_ARITY_ANY, or the number of arguments that a call must pass */
    char mod[XP_QUERY_NAME_MAX + 1];
    char fun[XP_QUERY_NAME_MAX + 1];
} xp_mfa_t;

typedef enum {
    XP_GRAPH_PERCENTILES = 1,
    XP_GRAPH_GRID
} xp_graph_type_t;

/** Has no pointers, so it can be copied into the segment. */
typedef struct {
    xp_mfa_t mfa;
    int32_t graph_type;    /* xp_graph_type_t */
    int32_t enum_size;     /* grid: labels kept before the rest go to "other" */
    uint8_t all_recursion; /* time every level, not only the outermost call */
    uint8_t has_guard;     /* xp_matcher_accepts_call() can refuse: guard or arity */
    uint8_t has_retmatch;  /* samples get total_count and match_rate */
    uint8_t has_message;
    char text[XP_QUERY_TEXT_MAX + 1]; /* as typed */
} xp_query_t;

/**
 * Parses a query and checks its regular expressions. Whether a hook or a function exists is the
 * caller's to check.
 * @return false, with the column (in characters, from 1) and what was expected there
 */
bool xp_query_parse(xp_query_t *query, xp_problem_t *problem, const char *text);

/** Where the name of the function starts, even if it is unfinished; NULL after an earlier error. */
const char *xp_query_find_target(const char *text);

/**
 * Checks a private copy of a query from the segment, which any worker can overwrite. True only if
 * it is exactly what xp_query_parse() makes of its text.
 */
bool xp_query_is_valid(const xp_query_t *query);

/**
 * Makes an identity of the API's `mod`, `fun` and `arity` ("_" or a number).
 * @return false, naming the parameter, if one is empty, too long or no arity
 */
bool xp_mfa_parse(xp_mfa_t *mfa, xp_problem_t *problem, const char *mod, const char *fun,
                  const char *arity);

/** PHP names are compared without regard to case, hooks exactly. Arity counts. */
bool xp_mfa_equal(const xp_mfa_t *a, const xp_mfa_t *b);

static inline bool xp_mfa_is_php(const xp_mfa_t *mfa)
{
    return mfa->kind == XP_TARGET_FUNCTION || mfa->kind == XP_TARGET_METHOD;
}

/** "mod_rewrite" for a hook of that module, "core" for the whole request. */
static inline const char *xp_mfa_module(const xp_mfa_t *mfa)
{
    return mfa->mod + sizeof(XP_MFA_HOOKS) - 1;
}

#endif
