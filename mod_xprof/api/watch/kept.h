/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_WATCH_KEPT_H
#define XP_MOD_XPROF_API_WATCH_KEPT_H

#include "mod_xprof/api/trace/trace_request.h"

/* What incidents and verdicts keep of single traces. */

/** An incident's copy of a trace that the store no longer has, or NULL. */
xp_trace_t *xp_kept_trace(const xp_trace_request_t *traces, const xp_trace_id_t *id);

/**
 * Remove what was taken from the selected traces: an incident's copies, an incident whose examples
 * all match, and a verdict's changes whose example does. Call it while the store still has them.
 */
apr_status_t xp_kept_erase(xp_trace_request_t *traces);

#endif
