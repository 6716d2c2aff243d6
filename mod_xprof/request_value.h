/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_REQUEST_VALUE_H
#define XP_MOD_XPROF_REQUEST_VALUE_H

#include <httpd.h>

#include "engine/monitor/invocation.h"

/*
 * A hook's call, or the whole request, as queries and captures see it. Its one argument is the
 * request, with the fields of engine/monitor/request_fields.h.
 */

/** A call at its entry. */
void xp_request_invocation_enter(xp_invocation_t *call, const request_rec *r);

/** A call at its exit. `status` is what the hook returned, or the whole request's HTTP status. */
void xp_request_invocation_leave(xp_invocation_t *call, const request_rec *r, int status);

#endif
