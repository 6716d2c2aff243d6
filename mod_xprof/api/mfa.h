/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_MFA_H
#define XP_MOD_XPROF_API_MFA_H

#include "engine/monitor/query.h"
#include "mod_xprof/api/request.h"

/** Reads `mod`, `fun` and `arity`. @return false once it has sent the error reply */
static inline bool xp_call_require_mfa(xp_mfa_t *mfa, xp_call_t *call)
{
    const char *mod;
    const char *fun;
    const char *arity;
    xp_problem_t problem;

    if (!xp_call_require(&mod, call, "mod") || !xp_call_require(&fun, call, "fun") ||
        !xp_call_require(&arity, call, "arity")) {
        return false;
    }
    if (!xp_mfa_parse(mfa, &problem, mod, fun, arity)) {
        xp_reply_problem(call, &problem);
        return false;
    }
    return true;
}

#endif
