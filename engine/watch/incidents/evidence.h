/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_INCIDENTS_EVIDENCE_H
#define XP_WATCH_INCIDENTS_EVIDENCE_H

#include "engine/watch/explain/reason.h"

/*
 * An incident's details: what explains it, kept apart from the store so that it outlasts thinning.
 *
 *   differences, workers   as /api/incidents/:id gives them
 *   profiles               the stacks before and during a slowdown, in base 64
 *   traces                 the stored form of each example, in base 64, by its id
 */

/** @param workers may be NULL. @return an object that the pool frees */
json_t *xp_evidence_make(const xp_reason_t *reason, json_t *workers, apr_pool_t *pool);

/** Copy those of the examples that it lacks and the store has. @return whether any was added */
bool xp_evidence_keep_traces(json_t *evidence, const json_t *examples, const xp_source_t *source);

/** NULL if it is not kept, or is damaged. */
xp_trace_t *xp_evidence_trace(const json_t *evidence, const char *id, apr_pool_t *pool);

/** The stacks during the incident, with those before as their baseline; or NULL. */
xp_profile_t *xp_evidence_profile(const json_t *evidence, apr_pool_t *pool);

#endif
