/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_FINDINGS_H
#define XP_TRACE_ANALYSIS_FINDINGS_H

#include "engine/trace/analysis/attribution.h"

/* The numbers are stored: add, never change. */
typedef enum {
    XP_FINDING_N_PLUS_ONE,
    XP_FINDING_DUPLICATE_QUERY,
    XP_FINDING_SLOW_QUERY,
    XP_FINDING_SLOW_REMOTE,
    XP_FINDING_SERIAL_REMOTE,
    XP_FINDING_SLEEP,
    XP_FINDING_SESSION_LOCK,
    XP_FINDING_LOCK,
    XP_FINDING_HOT_FUNCTION,
    XP_FINDING_MEMORY,
    XP_FINDING_OPCACHE_OFF,
    XP_FINDING_OPCACHE_FULL,
    XP_FINDING_FPM_WAIT,
    XP_FINDING_SLOW_CALL,
    XP_FINDING_ROUND_TRIPS,
    XP_FINDING_KIND_COUNT
} xp_finding_kind_t;

/** Such as "n-plus-one". */
const char *xp_finding_name(xp_finding_kind_t kind);

/**
 * Add the trace's findings to a digest whose summary is complete, costliest first.
 * @param names of each call's group, in the order of the calls
 */
void xp_findings_add(xp_digest_t *digest, const xp_trace_t *trace,
                     const xp_attribution_t *attribution, const char *const *names);

#endif
