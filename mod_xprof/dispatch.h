/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_DISPATCH_H
#define XP_MOD_XPROF_DISPATCH_H

#include "mod_xprof/api/request.h"

/**
 * Run a GET route for a handler that builds on it. The route sees the same client under the same
 * rules, and its reply is returned instead of sent. It lasts as long as the request's pool.
 * @param params may be NULL
 */
xp_answer_t xp_dispatch_ask(xp_api_request_t *request, const char *path, const apr_table_t *params);

/** The handler xprof-api: checks access, finds the route and reads its parameters. */
void xp_dispatch_register_hooks(void);

#endif
