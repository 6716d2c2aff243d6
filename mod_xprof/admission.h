/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_ADMISSION_H
#define XP_MOD_XPROF_ADMISSION_H

#include "mod_xprof/module.h"

/*
 * Keeps the profiler's routes from starving the site. Together they get a share of httpd's workers,
 * of the CPUs and of memory. The dispatcher admits each request, which gives its thread an
 * allowance (engine/base/allowance.h). When the allowance says no, the handler fails as it would
 * for lack of time or memory, and its error reply is replaced by the true cause.
 */

/** One request's claim on the shares. It lasts as long as the request's pool. */
typedef struct xp_admission_t xp_admission_t;

typedef struct {
    int status; /* 0 while nothing has been refused. */
    const char *message;
    bool may_retry;
} xp_admission_refusal_t;

/**
 * Call xp_admission_end() on the same thread, even if the request was refused.
 * @param is_quick admit the request at once, and count it only if it turns out slow
 */
xp_admission_t *xp_admission_begin(request_rec *r, bool is_quick);

xp_admission_refusal_t xp_admission_refusal(const xp_admission_t *admission);

void xp_admission_end(xp_admission_t *admission);

/** The client's socket, or NULL for a stream of HTTP/2, which has none of its own. */
apr_socket_t *xp_client_socket(const request_rec *r);

void xp_admission_register_hooks(void);

#endif
