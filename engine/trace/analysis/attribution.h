/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_ANALYSIS_ATTRIBUTION_H
#define XP_TRACE_ANALYSIS_ATTRIBUTION_H

#include "engine/encoding/json.h"
#include "engine/trace/analysis/digest.h"

/**
 * Whose code each of a trace's stacks is charged to: the innermost plugin or theme on it, or else
 * the innermost frame that is not part of a database or HTTP client. It lives in the trace's pool,
 * and knows the stacks that the trace had when it was made.
 */
typedef struct xp_attribution_t xp_attribution_t;

/** Told from a file's path alone, by the conventions of PHP's applications and of Composer. */
typedef struct {
    const char *name;
    const char *kind; /* plugin, theme, package or core */
} xp_component_t;

xp_attribution_t *xp_attribution_create(const xp_trace_t *trace);

/** Where a frame with a file is, and whose it is. */
xp_code_location_t xp_attribution_frame(xp_attribution_t *attribution,
                                        const xp_trace_frame_t *frame);

/**
 * The line to blame. Where the stack is charged to a library, this is the site's own line that
 * called the library, if there is one. XP_LOCATION_UNKNOWN for a stack without PHP code.
 */
xp_code_location_t xp_attribution_location(const xp_attribution_t *attribution, xp_stack_t stack);

/** That line's component, or NULL. */
const xp_component_t *xp_attribution_component(const xp_attribution_t *attribution,
                                               xp_stack_t stack);

/** The component that the stack is charged to, which may be a library; or NULL. */
const xp_component_t *xp_attribution_runner(const xp_attribution_t *attribution, xp_stack_t stack);

/** The line to blame for an error, and that line's component. Its file may not be on its stack. */
const xp_component_t *xp_attribution_error(xp_code_location_t *location,
                                           xp_attribution_t *attribution,
                                           const xp_trace_error_t *error);

/** Add function, file, line and component. @return the object */
json_t *xp_json_add_location(json_t *object, const xp_code_location_t *location);

#endif
