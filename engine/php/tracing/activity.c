/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/activity.h"

#include "engine/base/hot.h"
#include "engine/php/tracing/samples.h"
#include "engine/php/tracing/stacks.h"
#include "engine/php/tracing/sums.h"

/* Past their kind's limit, this many failed calls are listed, and this many of the slowest. */
#define MAX_NOTABLE 100
#define SLOW_US 10000

#define ERROR_LIMIT 1024

static struct {
    uint64_t count;
    uint64_t listed;
    uint64_t total_us;
    uint64_t written_count; /* the part of the two totals that is in the journal */
    uint64_t written_us;
    uint32_t failed; /* listed past the limit */
    uint32_t slow;   /* the same, up to MAX_NOTABLE */
} tallies[XP_CALL_KIND_COUNT];

/* Counts the times that recording began. A callback inside a call may start or end a job. */
static uint32_t stretch;

/* The longest durations among the calls that were listed past the limit. */
static uint64_t slowest_us[XP_CALL_KIND_COUNT][MAX_NOTABLE];

/* The rest of the journal is kept for samples, errors and notable activities. */
static bool has_room_for_more(void)
{
    return xp_journal_size(&xp_run.journal) < XP_RUN_MAX_BYTES / 2;
}

XP_HOT void xp_activity_write(const xp_pending_call_t *activity, bool is_prepared)
{
    XP_JOURNAL(&xp_run.journal, XP_EVENT_CALL, activity->key, activity->start_us, activity->kind,
               is_prepared);
}

static void list(xp_pending_call_t *activity)
{
    tallies[activity->kind].listed++;
    activity->key = ++xp_run.last_key;
    xp_stack_record(EG(current_execute_data), NULL);
    activity->describe(activity, activity->subject);
    if (activity->is_compared) {
        XP_JOURNAL(&xp_run.journal, XP_EVENT_COMPARED, activity->key, activity->is_repeat);
    }
}

XP_HOT void xp_activity_begin(xp_pending_call_t *activity, xp_call_kind_t kind, uint64_t start_us,
                              xp_describe_fn *describe, void *subject)
{
    if (start_us == 0) {
        start_us = xp_run_now();
        xp_samples_before_wait(start_us);
    }
    *activity = (xp_pending_call_t){.kind = kind,
                                    .stretch = stretch,
                                    .start_us = start_us,
                                    .describe = describe,
                                    .subject = subject};
    tallies[kind].count++;
    if (tallies[kind].listed < xp_call_kinds[kind].limit && has_room_for_more()) {
        list(activity);
        xp_journal_publish(&xp_run.journal);
        xp_journal_date_stack(&xp_run.journal, kind == XP_CALL_CUSTOM ? start_us : XP_STILL_THERE);
    } else if (kind != XP_CALL_CUSTOM) {
        xp_sums_add(activity);
    }
}

void xp_activity_describe_again(xp_pending_call_t *activity)
{
    if (!xp_run.is_recording) {
        return;
    }
    if (activity->key != 0 && xp_run_has_room()) {
        activity->describe(activity, activity->subject);
    } else if (activity->sum != 0) {
        xp_sums_remove(activity);
        xp_sums_add(activity);
    }
}

/*
 * A listed call cannot be taken back, so a slower one is listed as well. It must beat the quickest
 * of the slowest by a tenth, which keeps the list short even if every call is slower than the last.
 */
static bool is_among_slowest(xp_call_kind_t kind, uint64_t duration_us)
{
    uint64_t *quickest_us = slowest_us[kind];

    if (tallies[kind].slow < MAX_NOTABLE) {
        slowest_us[kind][tallies[kind].slow++] = duration_us;
        return true;
    }
    for (size_t i = 1; i < MAX_NOTABLE; i++) {
        quickest_us = slowest_us[kind][i] < *quickest_us ? &slowest_us[kind][i] : quickest_us;
    }
    if (duration_us <= *quickest_us + *quickest_us / 10) {
        return false;
    }
    *quickest_us = duration_us;
    return true;
}

static bool is_notable(xp_call_kind_t kind, uint64_t duration_us, const xp_outcome_t *outcome)
{
    if (outcome->error && tallies[kind].failed < MAX_NOTABLE) {
        tallies[kind].failed++;
        return true;
    }
    return duration_us >= SLOW_US && is_among_slowest(kind, duration_us);
}

XP_HOT void xp_activity_end(xp_pending_call_t *activity, const xp_outcome_t *outcome)
{
    xp_journal_t *journal = &xp_run.journal;
    xp_call_kind_t kind = activity->kind;
    uint64_t start_us = outcome->start_us != 0 ? outcome->start_us : activity->start_us;
    uint64_t end_us = outcome->end_us;

    if (!xp_run.is_recording || activity->stretch != stretch) {
        return;
    }
    if (end_us == 0) {
        end_us = xp_samples_after_wait();
    }
    xp_journal_date_stack(journal, end_us);

    uint64_t duration_us = end_us > start_us ? end_us - start_us : 0;

    tallies[kind].total_us += duration_us - activity->counted_us;
    xp_sums_lengthen(activity, duration_us - activity->counted_us, outcome);
    activity->counted_us = duration_us;
    if (activity->key == 0 && activity->describe && xp_run_has_room() &&
        is_notable(kind, duration_us, outcome)) {
        xp_sums_remove(activity);
        list(activity);
    }
    if (activity->key == 0) {
        return;
    }
    XP_JOURNAL(journal, XP_EVENT_END, activity->key, duration_us, outcome->status,
               outcome->start_us, outcome->hits, outcome->misses);
    if (outcome->error) {
        xp_journal_bytes(journal, outcome->error, strlen(outcome->error), ERROR_LIMIT);
    }
    xp_journal_publish(journal);
}

uint64_t xp_activity_total_us(xp_call_kind_t kind)
{
    return tallies[kind].total_us;
}

void xp_blocking_begin(void)
{
    xp_samples_before_wait(xp_run_now());
    if (has_room_for_more()) {
        xp_stack_record(EG(current_execute_data), NULL);
        xp_journal_publish(&xp_run.journal);
        xp_journal_date_stack(&xp_run.journal, XP_STILL_THERE);
    }
}

void xp_blocking_end(void)
{
    if (xp_run.is_recording) {
        int saved_errno = errno;

        xp_journal_date_stack(&xp_run.journal, xp_samples_after_wait());
        errno = saved_errno;
    }
}

static void write_total(size_t kind)
{
    uint64_t count = tallies[kind].count - tallies[kind].written_count;
    uint64_t time_us = tallies[kind].total_us - tallies[kind].written_us;

    if (count > 0 || time_us > 0) {
        XP_JOURNAL(&xp_run.journal, XP_EVENT_CALL_TOTAL, kind, count, time_us);
        tallies[kind].written_count += count;
        tallies[kind].written_us += time_us;
    }
}

void xp_activity_write_totals(void)
{
    for (size_t kind = 0; kind < XP_CALL_KIND_COUNT; kind++) {
        if (tallies[kind].count > tallies[kind].listed) {
            write_total(kind);
        }
    }
}

static void begin(void)
{
    stretch++;
    memset(tallies, 0, sizeof tallies);
}

static void end(void)
{
    xp_journal_t *journal = &xp_run.journal;

    xp_sums_end();
    for (size_t kind = 0; kind < XP_CALL_KIND_COUNT; kind++) {
        if (tallies[kind].count > 0) {
            write_total(kind);
            xp_journal_cut(journal, xp_call_list_name(xp_call_kinds[kind].list),
                           tallies[kind].count - tallies[kind].listed);
        }
    }
}

const xp_recorder_t xp_activity_recorder = {.begin = begin, .end = end};
