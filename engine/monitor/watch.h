/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_WATCH_H
#define XP_MONITOR_WATCH_H

#include "engine/monitor/matcher.h"
#include "engine/monitor/table.h"

/** A monitor as one worker process sees it. Its threads may share it. */
typedef struct {
    xp_monitor_table_t *table;
    xp_monitor_slot_t *slot;
    uint64_t id;
    uint32_t run;
    xp_matcher_t *matcher;
    const xp_query_t *query;
    uint64_t base_cost_ns;
    _Atomic unsigned references;
} xp_watch_t;

/** A process's watches, by slot. Nothing here locks: a threaded caller must. */
typedef struct {
    uint64_t generation;
    uint32_t present; /* A bit for each watch. */
    xp_watch_t *watches[XP_MAX_MONITORS];
} xp_watch_set_t;

/** A call between its entry and its exit. */
typedef struct {
    uint64_t start_ns;
    char *note; /* From malloc: a capture's arguments, or a grid's label. */
    uint32_t capture_id;
} xp_timed_call_t;

static inline bool xp_watch_set_is_stale(const xp_watch_set_t *set, const xp_monitor_table_t *table)
{
    return atomic_load_explicit(&table->generation, memory_order_relaxed) != set->generation;
}

/**
 * Make the set hold the running monitors of some kinds. Unchanged watches stay the same objects.
 * @param kinds a bit for each xp_target_kind_t
 */
void xp_watch_set_update(xp_watch_set_t *set, xp_monitor_table_t *table, unsigned kinds);

void xp_watch_set_clear(xp_watch_set_t *set);

static inline xp_watch_t *xp_watch_hold(xp_watch_t *watch)
{
    watch->references++;
    return watch;
}

void xp_watch_release(xp_watch_t *watch);

/** Tell the API whether this worker can time the function. @param message may be empty */
void xp_watch_report(const xp_watch_t *watch, xp_monitor_state_t state, const char *message);

/** At entry. @return false if the query leaves this call out; otherwise end or abandon it */
bool xp_watch_begin(xp_timed_call_t *call, const xp_watch_t *watch, const xp_invocation_t *entry);

/** Whether xp_watch_end will look at its last two arguments. */
static inline bool xp_watch_needs_outcome(const xp_watch_t *watch, const xp_timed_call_t *call)
{
    return watch->query->has_retmatch || call->capture_id != 0;
}

/** Count the call, and capture it if it is wanted. @param trace_id may be NULL */
void xp_watch_end(xp_timed_call_t *call, const xp_watch_t *watch, uint64_t end_ns,
                  const xp_invocation_t *exit, const char *trace_id);

void xp_watch_abandon(xp_timed_call_t *call);

/** Charge the budget for a call that is not timed, such as a recursive one. */
void xp_watch_pass(const xp_watch_t *watch);

#endif
