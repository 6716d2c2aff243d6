/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/thread.h"
#include <apr_strings.h>

#include "engine/monitor/budget.h"

/* What reaching a monitor and counting one call costs: too little to measure each time. */
#define BASE_COST_IN_CLOCK_READS 3

/* Guards and rendering cost as much as the values are large, so one in this many is timed. */
#define TIMED_ONE_IN 7

static xp_budget_t budget;
static _Atomic unsigned inspections;

/** A reading takes 25 ns with the TSC, and twenty times that on some virtual machines. */
static uint64_t clock_cost_ns(void)
{
    uint64_t least = UINT64_MAX;

    for (int round = 0; round < 8; round++) {
        uint64_t start = xp_clock_now();
        uint64_t end = start;

        for (int read = 0; read < 8; read++) {
            end = xp_clock_now();
        }
        least = end - start < least ? end - start : least;
    }
    return least / 8;
}

static bool is_of_kind(const xp_query_t *query, unsigned kinds)
{
    uint32_t kind = (uint32_t)query->mfa.kind;

    return kind <= XP_TARGET_REQUEST && (kinds >> kind & 1);
}

static xp_watch_t *create(xp_monitor_table_t *table, xp_monitor_slot_t *slot, uint64_t id,
                          uint32_t run, unsigned kinds)
{
    xp_matcher_t *matcher = xp_matcher_create(&slot->query);

    /* The slot may have changed while it was copied. */
    atomic_thread_fence(memory_order_acquire);
    bool is_right = matcher && slot->id == id && is_of_kind(xp_matcher_query(matcher), kinds);
    xp_watch_t *watch = is_right ? malloc(sizeof *watch) : NULL;

    if (!watch) {
        xp_matcher_destroy(matcher);
        return NULL;
    }
    *watch = (xp_watch_t){table,
                          slot,
                          id,
                          run,
                          matcher,
                          xp_matcher_query(matcher),
                          BASE_COST_IN_CLOCK_READS * clock_cost_ns(),
                          1};
    return watch;
}

void xp_watch_release(xp_watch_t *watch)
{
    if (watch && --watch->references == 0) {
        xp_matcher_destroy(watch->matcher);
        free(watch);
    }
}

void xp_watch_set_update(xp_watch_set_t *set, xp_monitor_table_t *table, unsigned kinds)
{
    set->generation = table->generation;
    set->present = 0;

    bool is_running = xp_monitor_tracing(table) == XP_TRACING_RUNNING;
    uint32_t run = table->run;
    for (int i = 0; i < XP_MAX_MONITORS; i++) {
        xp_monitor_slot_t *slot = &table->slots[i];
        uint64_t id = is_running ? slot->id : 0;
        xp_watch_t *watch = set->watches[i];

        if (watch && (watch->id != id || watch->run != run)) {
            xp_watch_release(watch);
            watch = NULL;
            budget.debt_ns = 0; /* The next monitor must not be blamed for this one's cost. */
        }
        if (!watch && id != 0 && is_of_kind(&slot->query, kinds)) {
            watch = create(table, slot, id, run, kinds);
        }
        set->watches[i] = watch;
        set->present |= (uint32_t)(watch != NULL) << i;
    }
}

void xp_watch_set_clear(xp_watch_set_t *set)
{
    for (int i = 0; i < XP_MAX_MONITORS; i++) {
        xp_watch_release(set->watches[i]);
    }
    memset(set, 0, sizeof *set);
}

static bool is_current(const xp_watch_t *watch)
{
    return atomic_load_explicit(&watch->slot->id, memory_order_relaxed) == watch->id &&
           atomic_load_explicit(&watch->table->run, memory_order_relaxed) == watch->run &&
           atomic_load_explicit(&watch->table->tracing, memory_order_relaxed) == XP_TRACING_RUNNING;
}

void xp_watch_report(const xp_watch_t *watch, xp_monitor_state_t state, const char *message)
{
    xp_monitor_slot_t *slot = watch->slot;

    /* Every request reports, so write only when the state has changed. */
    if (is_current(watch) &&
        (slot->state != state || strncmp(slot->message, message, sizeof slot->message - 1) != 0)) {
        apr_cpystrn(slot->message, message, sizeof slot->message);
        slot->state = state;
    }
}

static void charge(const xp_watch_t *watch, uint64_t cost_ns)
{
    if (!xp_budget_spend(&budget, cost_ns)) {
        xp_monitor_overflow(watch->table, watch->id);
    }
}

/** @return the time, if this inspection is one of those that are timed; otherwise 0 */
static uint64_t begin_inspection(void)
{
    unsigned count = atomic_load_explicit(&inspections, memory_order_relaxed) + 1;

    atomic_store_explicit(&inspections, count, memory_order_relaxed);
    return count % TIMED_ONE_IN == 0 ? xp_clock_now() : 0;
}

static void end_inspection(const xp_watch_t *watch, uint64_t began)
{
    if (began != 0) {
        charge(watch, (xp_clock_now() - began) * TIMED_ONE_IN);
    }
}

void xp_watch_pass(const xp_watch_t *watch)
{
    charge(watch, watch->base_cost_ns / 2);
}

static char *note_arguments(const xp_watch_t *watch, const xp_invocation_t *entry)
{
    /* The result gets the rest: at least a third. */
    size_t size = xp_capture_text_size(&watch->slot->latency.capture) * 2 / 3;
    char buffer[XP_CAPTURE_MAX_TEXT];
    xp_text_t text;

    xp_text_init(&text, buffer, size);
    xp_matcher_render_arguments(&text, watch->matcher, entry);
    return strdup(buffer);
}

static char *note_label(const xp_watch_t *watch, const xp_invocation_t *entry)
{
    char label[XP_LABEL_SIZE];

    xp_matcher_label(label, watch->matcher, entry);
    return strdup(label);
}

static bool inspect(xp_timed_call_t *call, const xp_watch_t *watch, const xp_invocation_t *entry)
{
    uint64_t began = begin_inspection();
    bool is_accepted = !watch->query->has_guard || xp_matcher_accepts_call(watch->matcher, entry);

    if (is_accepted && watch->query->graph_type == XP_GRAPH_GRID) {
        call->note = note_label(watch, entry);
    } else if (is_accepted && call->capture_id != 0) {
        call->note = note_arguments(watch, entry);
    }
    end_inspection(watch, began);
    return is_accepted;
}

bool xp_watch_begin(xp_timed_call_t *call, const xp_watch_t *watch, const xp_invocation_t *entry)
{
    bool is_grid = watch->query->graph_type == XP_GRAPH_GRID;

    call->note = NULL;
    call->capture_id = is_grid ? 0 : xp_capture_running(&watch->slot->latency.capture);
    charge(watch, watch->base_cost_ns);
    if ((is_grid || call->capture_id != 0 || watch->query->has_guard) &&
        !inspect(call, watch, entry)) {
        return false;
    }
    call->start_ns = xp_clock_now();
    return true;
}

static void capture(const xp_timed_call_t *call, const xp_watch_t *watch, uint64_t duration_ns,
                    const xp_invocation_t *exit, const char *trace_id)
{
    xp_capture_t *calls = &watch->slot->latency.capture;
    size_t size = xp_capture_text_size(calls);
    size_t used = strlen(call->note) + 1;
    char result[XP_CAPTURE_MAX_TEXT];
    xp_text_t text;

    if (used + 4 > size) {
        return; /* A capture with a higher limit has just replaced ours. */
    }
    xp_text_init(&text, result, size - used);
    xp_invocation_render_outcome(&text, exit);
    xp_captured_call_t captured = {
        .pid = (uint32_t)getpid(),
        .thread = xp_thread_id() == getpid() ? 0 : (uint32_t)xp_thread_id(),
        .duration_ns = duration_ns,
        .time_us = xp_clock_wall_us(),
        .trace_id = trace_id,
        .arguments = call->note,
        .result = result,
    };
    xp_capture_add(calls, call->capture_id, &captured);
}

static bool accepts_outcome(const xp_watch_t *watch, const xp_invocation_t *exit)
{
    if (!watch->query->has_retmatch) {
        return true;
    }
    uint64_t began = begin_inspection();
    bool is_accepted = xp_matcher_accepts_outcome(watch->matcher, exit);
    end_inspection(watch, began);
    return is_accepted;
}

static void count(const xp_timed_call_t *call, const xp_watch_t *watch, uint64_t duration_ns,
                  const xp_invocation_t *exit, const char *trace_id)
{
    xp_latency_t *latency = &watch->slot->latency;
    bool is_accepted = accepts_outcome(watch, exit);

    if (watch->query->graph_type == XP_GRAPH_GRID) {
        if (is_accepted && call->note) {
            xp_grid_count(&watch->slot->grid.rows, watch->query->enum_size, call->note);
        }
    } else if (!is_accepted) {
        xp_histogram_skip(&latency->histogram);
    } else {
        xp_histogram_record(&latency->histogram, duration_ns);
        if (call->note && xp_capture_wants(&latency->capture, call->capture_id, duration_ns)) {
            capture(call, watch, duration_ns, exit, trace_id);
        }
    }
}

void xp_watch_end(xp_timed_call_t *call, const xp_watch_t *watch, uint64_t end_ns,
                  const xp_invocation_t *exit, const char *trace_id)
{
    if (is_current(watch)) {
        count(call, watch, end_ns - call->start_ns, exit, trace_id);
    }
    xp_watch_abandon(call);
}

void xp_watch_abandon(xp_timed_call_t *call)
{
    if (call->note) {
        free(call->note);
        call->note = NULL;
    }
}
