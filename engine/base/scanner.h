/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_SCANNER_H
#define XP_BASE_SCANNER_H

#include "engine/base/problem.h"

/** A place in text that a person typed: what the parsers of filters and of times share. */
typedef struct {
    const char *text;
    const char *at;
    xp_problem_t *problem;
} xp_scanner_t;

/** Skip white space, and the no-break spaces that text pasted from a page brings along. */
void xp_scan_spaces(xp_scanner_t *scanner);

/** Skip spaces, then take the symbol if it comes next. */
bool xp_scan_symbol(xp_scanner_t *scanner, const char *symbol);

/** Refuse the text, naming the character at `where`. */
void xp_scan_refuse(const xp_scanner_t *scanner, const char *where, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** The same, as an expression that is false. */
#define xp_scan_fail(...) (xp_scan_refuse(__VA_ARGS__), false)

#endif
