/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_SUMS_H
#define XP_PHP_TRACING_SUMS_H

#include "engine/php/tracing/activity.h"

/*
 * Adds up the calls that come after their kind's limit, so that a loop of any length is counted
 * exactly in little space. Calls share a sum if they have the same stack and would share a row of
 * the overview. Only the first one's texts go into the journal.
 */

/** Count a call that is beginning, and set its `sum`. That stays 0 if there is no room. */
void xp_sums_add(xp_pending_call_t *call);

/** The call has lasted this much longer than its `counted_us`. */
void xp_sums_lengthen(xp_pending_call_t *call, uint64_t more_us, const xp_outcome_t *outcome);

/** Take the call and its `counted_us` out of its sum, because it is about to be listed. */
void xp_sums_remove(xp_pending_call_t *call);

/** Write the final figures of all sums, and forget them. */
void xp_sums_end(void);

#endif
