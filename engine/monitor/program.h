/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_PROGRAM_H
#define XP_MONITOR_PROGRAM_H

#include "engine/monitor/invocation.h"
#include "engine/monitor/pattern.h"
#include "engine/monitor/query.h"

/*
 * The expressions of a query, as trees. Private to the parser and the matcher. A program never
 * enters the segment: each process parses the query's text again, so there is no tree to validate.
 */

#define XP_PROGRAM_NODES_MAX 256
#define XP_PROGRAM_DEPTH_MAX 32
#define XP_PROGRAM_PATTERNS_MAX 8
#define XP_PROGRAM_MESSAGE_MAX 16

typedef enum {
    /* Terms */
    XP_NODE_LITERAL,
    XP_NODE_ARGUMENT, /* `value` is its position */
    XP_NODE_RESULT,
    XP_NODE_EXCEPTION,
    XP_NODE_ELEMENT, /* left[value] */
    XP_NODE_FIELD,   /* left->value */
    XP_NODE_STRLEN,
    XP_NODE_COUNT,
    XP_NODE_TYPE,
    /* Tests */
    XP_NODE_EQUAL,
    XP_NODE_NOT_EQUAL,
    XP_NODE_LESS,
    XP_NODE_LESS_EQUAL,
    XP_NODE_GREATER,
    XP_NODE_GREATER_EQUAL,
    XP_NODE_CONTAINS,
    XP_NODE_STARTS_WITH,
    XP_NODE_ENDS_WITH,
    XP_NODE_MATCHES,
    /* Guards */
    XP_NODE_AND,
    XP_NODE_OR,
    XP_NODE_NOT,
    XP_NODE_NEVER
} xp_node_kind_t;

typedef struct xp_node_t {
    xp_node_kind_t kind;
    const struct xp_node_t *left;
    const struct xp_node_t *right;
    const xp_pattern_t *pattern;
    xp_value_t value;
} xp_node_t;

typedef struct {
    const xp_node_t *guard;    /* or NULL */
    const xp_node_t *retmatch; /* or NULL */
    const xp_node_t *message[XP_PROGRAM_MESSAGE_MAX];
    size_t message_count;
    xp_pattern_t *patterns[XP_PROGRAM_PATTERNS_MAX];
    size_t pattern_count;
    xp_node_t nodes[XP_PROGRAM_NODES_MAX];
    size_t node_count;
    char strings[XP_QUERY_TEXT_MAX]; /* never outgrown: no string is longer than its source */
    size_t strings_length;
} xp_program_t;

/** On success the program holds compiled patterns, until xp_program_clear(). */
bool xp_program_parse(xp_program_t *program, xp_query_t *query, xp_problem_t *problem,
                      const char *text);

/** Parses the text of a query that cannot be trusted; false unless the rest agrees with it. */
bool xp_program_load(xp_program_t *program, const xp_query_t *query);

void xp_program_clear(xp_program_t *program);

#endif
