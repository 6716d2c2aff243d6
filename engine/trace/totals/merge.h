/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_TOTALS_MERGE_H
#define XP_TRACE_TOTALS_MERGE_H

#include "engine/profile/profile.h"
#include "engine/trace/trace.h"

/* Traces' samples as stack profiles. Only requests in which PHP ran count as requests. */

/** An empty profile of wall time. */
xp_profile_t *xp_merge_create(apr_pool_t *pool);

/** One trace, in time order. */
xp_profile_t *xp_merge_timeline(const xp_trace_t *trace, apr_pool_t *pool);

/** @param traces how many stored traces this one stands for; its own weight is multiplied in */
void xp_merge_trace(xp_profile_t *merged, const xp_trace_t *trace, int64_t traces);

/** If fewer traces were read than there are, say so. */
void xp_merge_note_sample(xp_profile_t *merged, int64_t read, int64_t total, apr_pool_t *scratch);

/** Say if traces were thinned, so that others stand for them, and if any are simply missing. */
void xp_merge_note_gaps(xp_profile_t *merged, bool is_thinned, bool is_incomplete);

/**
 * Add another merged profile. If it has more than `max_nodes` stacks, its lightest branches are
 * charged to a "[truncated]" frame where they begin.
 */
void xp_merge_profile(xp_profile_t *merged, const xp_profile_t *other, size_t max_nodes,
                      apr_pool_t *scratch);

#endif
