/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_TRACE_RENDER_H
#define XP_MOD_XPROF_API_TRACE_RENDER_H

#include "engine/profile/profile.h"
#include "engine/trace/analysis/attribution.h"
#include "engine/trace/filter/filter.h"

typedef struct {
    const char *name;
    xp_group_kind_t kind;
} xp_group_list_t;

/** The lists of groups that an overview has. Ends with a NULL name. */
extern const xp_group_list_t xp_group_lists[];

/* The pieces of JSON that several routes share. Each returns a new reference. */

json_t *xp_json_trace_id(const xp_trace_id_t *id);
json_t *xp_json_summary(const xp_summary_t *summary);

/** @param bits one for each xp_finding_kind_t */
json_t *xp_json_finding_kinds(int64_t bits);

/** What tells a group apart, and its counts, under the names that openapi.yaml has for its kind. */
json_t *xp_json_group(const xp_group_t *group);

/** One trace's groups of a kind, the costliest first. */
json_t *xp_json_groups(const xp_digest_t *digest, xp_group_kind_t kind, apr_pool_t *pool);

/** The functions that are charged with most of the merged traces' time. */
json_t *xp_json_hot_functions(const xp_profile_t *merged, int64_t limit, apr_pool_t *pool);

/** Add php_ms, db_ms and the other layers. @return the object */
json_t *xp_json_add_layers(json_t *object, const int64_t layer_us[XP_LAYER_COUNT]);

/** What a job added to its worker's heap, in bytes. Null for a request or a command. */
json_t *xp_json_memory_growth(const xp_summary_t *summary);

#endif
