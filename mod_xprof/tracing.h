/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_TRACING_H
#define XP_MOD_XPROF_TRACING_H

#include "mod_xprof/module.h"

#include "engine/redact/redact.h"

/*
 * httpd's half of a trace. Subrequests and internal redirects belong to the client's request, so
 * any of them may be passed here, by the thread that is serving it.
 */

/** Add the hooks that record requests. */
void xp_tracing_register_hooks(void);

/**
 * The trace's id, as 32 hexadecimal digits that live as long as the request.
 * @return NULL under XProfTrace Off, for our own requests, and before the request was read
 */
const char *xp_request_trace_id(request_rec *r);

/**
 * The secrets in the request's URL, headers and environment, traced or not, for the functions of
 * redact.h. They are learnt at the first call. @return NULL only when the profiler is off
 */
xp_secrets_t *xp_request_secrets(request_rec *r);

#endif
