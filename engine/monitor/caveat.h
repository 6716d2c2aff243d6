/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_CAVEAT_H
#define XP_MONITOR_CAVEAT_H

#include "engine/monitor/query.h"

/** Reasons why a function's calls cannot all be timed, as far as its name shows them. */
typedef enum {
    XP_CAVEAT_NONE,
    XP_CAVEAT_SOME_CALLS,   /* PHP compiles calls with certain arguments into opcodes. */
    XP_CAVEAT_DIRECT_CALLS, /* PHP compiles every direct call into an opcode. */
    XP_CAVEAT_NO_FUNCTION,  /* A construct of the language. */
} xp_caveat_t;

xp_caveat_t xp_monitor_caveat(const xp_mfa_t *mfa);

/** What follows the function's name in a sentence for the operator; "" for none. */
const char *xp_caveat_explanation(xp_caveat_t caveat);

#endif
