/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_QUERY_SCANNER_H
#define XP_MONITOR_QUERY_SCANNER_H

#include "engine/monitor/program.h"

/*
 * The query parser's state and its words, signs and literals. Private to the parser. Each function
 * that reads skips white space first. The first failure is the one reported.
 */

typedef struct {
    const char *start;
    size_t length;
} xp_word_t;

typedef struct {
    const char *text;
    const char *at;
    xp_query_t *query;
    xp_program_t *program;
    xp_problem_t *problem;
    bool failed;
    bool in_retmatch;
    unsigned depth;
    xp_word_t parameters[XP_QUERY_ARGUMENTS_MAX]; /* empty where a position has no name */
    size_t parameter_count;
} xp_query_scanner_t;

/** Records a problem at a place in the text. @return false */
bool xp_scanner_fail(xp_query_scanner_t *scanner, const char *where, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** Fails with "expected WHAT, found ..." at the next token. @return false */
bool xp_scanner_expected(xp_query_scanner_t *scanner, const char *what);

/** @return where the next token starts */
const char *xp_scanner_peek(xp_query_scanner_t *scanner);

/** Takes a sign, or a whole word in any case, if it comes next. */
bool xp_scanner_accept(xp_query_scanner_t *scanner, const char *token);

/** The same, but fails if it does not. */
bool xp_scanner_require(xp_query_scanner_t *scanner, const char *token);

/** Takes a PHP identifier that starts right here; its length is 0 if there is none. */
xp_word_t xp_scanner_word(xp_query_scanner_t *scanner);

bool xp_scanner_at_literal(xp_query_scanner_t *scanner);

/** Takes a number, a string, true, false or null. Strings are copied into the program. */
bool xp_scanner_literal(xp_value_t *value, xp_query_scanner_t *scanner);

/** Takes a whole number within bounds; `what` names it in the error. */
bool xp_scanner_integer(int32_t *number, xp_query_scanner_t *scanner, const char *what, int min,
                        int max);

/** A word as a string that lasts as long as the program. */
xp_value_t xp_scanner_keep(xp_query_scanner_t *scanner, xp_word_t word);

/** @return NULL, failed, if the program is full */
xp_node_t *xp_scanner_node(xp_query_scanner_t *scanner, xp_node_kind_t kind, const xp_node_t *left,
                           const xp_node_t *right);

/* query_guard.c. Each returns NULL when it has failed. */
const xp_node_t *xp_guard_parse(xp_query_scanner_t *scanner);
const xp_node_t *xp_term_parse(xp_query_scanner_t *scanner);

/** @return the position of the parameter of that name, or -1 */
int xp_scanner_parameter(const xp_query_scanner_t *scanner, xp_word_t name);

/* query_target.c: fills in the query's mfa, arity included. */
bool xp_target_parse(xp_query_scanner_t *scanner);

#endif
