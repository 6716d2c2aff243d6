/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_EVENT_H
#define XP_SAMPLER_EVENT_H

#include "engine/profile/profile.h"

/* What a session can count. The table is constant, so any thread may call these. */

/** How an event's samples are taken. */
typedef enum {
    XP_SOURCE_CPU,
    XP_SOURCE_WALL,
    XP_SOURCE_ALLOC,
    XP_SOURCE_LOCK,
    XP_SOURCE_PERF,
    XP_SOURCE_NONE /**< A name that clients know, but which no session can count. */
} xp_source_kind_t;

typedef struct {
    const char *name;
    xp_source_kind_t source;
    xp_unit_t unit;
    uint64_t default_interval; /**< In the unit. */
    uint64_t least_interval;   /**< A smaller one is raised to this. */
    uint32_t perf_type;
    uint64_t perf_config;
    const char *refusal; /**< Why not, for XP_SOURCE_NONE. */
} xp_event_t;

/** The events in the order to list them. NULL past the last; 0 is the default, cpu. */
const xp_event_t *xp_event_at(uint32_t index);

/** Look up a name or alias, ignoring case and taking '_' for '-'. False if there is none. */
bool xp_event_find(uint32_t *index, const char *name);

/** Why this process cannot count the event, as a sentence; NULL if it can. Asks the kernel. */
const char *xp_event_obstacle(const xp_event_t *event, apr_pool_t *pool);

/** A disabled counter of one thread's user-mode events, or -1 with errno. 0 is this thread. */
int xp_event_open_counter(const xp_event_t *event, uint64_t period, int tid);

#endif
