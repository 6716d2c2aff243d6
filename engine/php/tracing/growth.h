/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_GROWTH_H
#define XP_PHP_TRACING_GROWTH_H

/* Finds the stack at which PHP's heap grew most at once. */

/** Charge the growth since the last look to the stack that has just been recorded. */
void xp_growth_note(void);

#endif
