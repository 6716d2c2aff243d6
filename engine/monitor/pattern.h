/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_PATTERN_H
#define XP_MONITOR_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

/** A guard's regular expression: PCRE2 over bytes, with a bound on the work of one match. */
typedef struct xp_pattern_t xp_pattern_t;

#define XP_PATTERN_SUBJECT_MAX 4096 /* bytes that a match reads */
#define XP_PATTERN_STEPS_MAX 50000  /* PCRE2's match limit, for all starting points together */

typedef struct {
    char message[128];
    size_t offset; /* in the source */
} xp_pattern_error_t;

/** @return NULL, and why */
xp_pattern_t *xp_pattern_compile(xp_pattern_error_t *error, const char *source, size_t length);

void xp_pattern_destroy(xp_pattern_t *pattern);

/** Thread-safe, and uses only the stack. A match that reaches a limit fails. */
bool xp_pattern_matches(const xp_pattern_t *pattern, const char *subject, size_t length);

#endif
