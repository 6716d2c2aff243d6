/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_HOOKS_H
#define XP_TRACE_ANALYSIS_HOOKS_H

#include "engine/trace/analysis/attribution.h"

/** Whether a frame of this name stands for a hook or a template. */
bool xp_is_hook_or_template(const char *name);

/**
 * The sampled time of each hook's callbacks and of each template, as groups (xp_group_t) in the
 * trace's pool. A group's time includes the hooks and templates that run inside it. Groups with one
 * id may repeat, but never for the same stretch of time.
 */
const apr_array_header_t *xp_hook_groups(const xp_trace_t *trace, xp_attribution_t *attribution);

#endif
