/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_MFA_H
#define XP_MOD_XPROF_API_MFA_H

#include "engine/monitor/query.h"
#include "mod_xprof/api/request.h"

/** Reads `mod`, `fun` and `arity`. @return false once it has sent the error reply */
static inline bool xp_api_require_mfa(xp_mfa_t *mfa, xp_api_request_t *request)
{
    const char *mod;
    const char *fun;
    const char *arity;
    xp_problem_t problem;

    if (!xp_api_require(&mod, request, "mod") || !xp_api_require(&fun, request, "fun") ||
        !xp_api_require(&arity, request, "arity")) {
        return false;
    }
    if (!xp_mfa_parse(mfa, &problem, mod, fun, arity)) {
        xp_reply_problem(request, &problem);
        return false;
    }
    return true;
}

#endif
