/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_PROBLEM_H
#define XP_BASE_PROBLEM_H

#include <stdbool.h>
#include <stddef.h>

/** Why some input was refused, in words for whoever sent it. */
typedef struct {
    char message[512]; /* Valid UTF-8. It names the position itself, if there is one. */
    size_t column;     /* Counts from 1; 0 when no position applies. */
} xp_problem_t;

/** @return false, so that a parser can `return xp_problem_set(…)` */
bool xp_problem_set(xp_problem_t *problem, size_t column, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
