/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_VALUE_REDACT_H
#define XP_MONITOR_VALUE_REDACT_H

#include "engine/monitor/invocation.h"

/*
 * Decides how much of a string a query may see. Guards and captures both come through here, so
 * that a guard cannot guess, letter by letter, what a capture would not show.
 */

#define XP_VALUE_REDACT_SIZE 8192            /* bytes kept of a string that had to be redacted */
#define XP_VALUE_REDACT_READ_MAX (256 << 10) /* bytes that are ever read of one string */

typedef struct {
    char bytes[XP_VALUE_REDACT_SIZE];
} xp_value_redactor_t;

/** Whether the string, as a whole, is one of the request's secrets or has a secret's shape. */
bool xp_value_redact_withholds(const xp_secrets_t *secrets, const xp_value_t *string);

/**
 * The string without its secrets: SQL is masked as in a trace, other text is redacted. The result
 * is a secret, or points into the string itself or into `redactor`.
 * @param wanted bytes that the caller will use; the result may end there
 * @param whole  set to whether the result reaches the string's end
 */
xp_value_t xp_value_redact_string(xp_value_redactor_t *redactor, bool *whole,
                                  const xp_secrets_t *secrets, const xp_value_t *string,
                                  size_t wanted);

#endif
