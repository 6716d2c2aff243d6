/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_REQUEST_H
#define XP_MOD_XPROF_REQUEST_H

#include "mod_xprof/module.h"

/** What the features keep on a client's request. Each member has one owner. */
typedef struct {
    const char *mounted_uri; /* mount.c */
    bool is_ours;            /* mount.c */
    apr_time_t end;          /* xp_request_duration_us() */
    struct xp_request_trace_t *trace;
    struct xp_request_monitors_t *monitors;
} xp_request_state_t;

/** The request that the client sent, from any of its subrequests and internal redirects. */
static inline request_rec *xp_request_first(request_rec *r)
{
    while (r->main || r->prev) {
        r = r->main ? r->main : r->prev;
    }
    return r;
}

/** The request whose response the client got, after any internal redirects. */
static inline request_rec *xp_request_final(request_rec *r)
{
    while (r->next) {
        r = r->next;
    }
    return r;
}

/** The state on the client's first request. It is zeroed at first use. */
static inline xp_request_state_t *xp_request_state(request_rec *r)
{
    request_rec *origin = xp_request_first(r);
    xp_request_state_t *state = ap_get_module_config(origin->request_config, &xprof_module);

    if (!state) {
        state = apr_pcalloc(origin->pool, sizeof *state);
        ap_set_module_config(origin->request_config, &xprof_module, state);
    }
    return state;
}

/** Whether the client asked for the profiler itself. Known from map_to_storage on. */
static inline bool xp_request_is_ours(request_rec *r)
{
    return xp_request_state(r)->is_ours;
}

/** For the logging hooks, which share one look at the clock. It is the wall clock, and can jump. */
static inline apr_interval_time_t xp_request_duration_us(request_rec *r)
{
    xp_request_state_t *state = xp_request_state(r);

    if (state->end == 0) {
        state->end = apr_time_now();
    }
    return state->end - r->request_time;
}

#endif
