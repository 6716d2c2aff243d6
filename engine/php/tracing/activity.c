/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/activity.h"

#include "engine/base/hot.h"
#include "engine/php/tracing/samples.h"
#include "engine/php/tracing/stacks.h"

/* Past its kind's limit an activity is listed only if it fails or takes this long. */
#define NOTABLE_US 10000
#define MAX_NOTABLE 100

#define ERROR_LIMIT 1024

static struct {
    uint64_t count;
    uint64_t listed;
    uint64_t total_us;
} tallies[XP_CALL_KIND_COUNT];

static uint64_t error_count;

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
}

XP_HOT void xp_activity_begin(xp_pending_call_t *activity, xp_call_kind_t kind, uint64_t start_us,
                              xp_describe_fn *describe, void *subject)
{
    if (start_us == 0) {
        start_us = xp_run_now();
        xp_samples_before_wait(start_us);
    }
    *activity = (xp_pending_call_t){kind, 0, start_us, 0, describe, subject};
    tallies[kind].count++;
    if (tallies[kind].listed < xp_call_kinds[kind].limit && has_room_for_more()) {
        list(activity);
        xp_journal_publish(&xp_run.journal);
        xp_journal_date_stack(&xp_run.journal, kind == XP_CALL_CUSTOM ? start_us : XP_STILL_THERE);
    }
}

XP_HOT void xp_activity_end(xp_pending_call_t *activity, const xp_outcome_t *outcome)
{
    xp_journal_t *journal = &xp_run.journal;
    xp_call_kind_t kind = activity->kind;
    uint64_t start_us = outcome->start_us != 0 ? outcome->start_us : activity->start_us;
    uint64_t end_us = outcome->end_us;

    if (!xp_run.is_recording) {
        return;
    }
    if (end_us == 0) {
        end_us = xp_run_now();
        xp_samples_settle(end_us);
    }
    xp_journal_date_stack(journal, end_us);

    uint64_t duration_us = end_us > start_us ? end_us - start_us : 0;

    tallies[kind].total_us += duration_us - activity->counted_us;
    activity->counted_us = duration_us;
    if (activity->key == 0 && activity->describe && (duration_us >= NOTABLE_US || outcome->error) &&
        tallies[kind].listed < xp_call_kinds[kind].limit + MAX_NOTABLE && xp_run_has_room()) {
        list(activity);
    }
    if (activity->key == 0) {
        return;
    }
    XP_JOURNAL(journal, XP_EVENT_END, activity->key, duration_us, outcome->status,
               outcome->start_us);
    if (outcome->error) {
        xp_journal_bytes(journal, outcome->error, strlen(outcome->error), ERROR_LIMIT);
    }
    xp_journal_publish(journal);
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
        uint64_t now_us = xp_run_now();

        xp_samples_settle(now_us);
        xp_journal_date_stack(&xp_run.journal, now_us);
        errno = saved_errno;
    }
}

void xp_activity_count_error(void)
{
    error_count++;
}

static void begin(void)
{
    memset(tallies, 0, sizeof tallies);
    error_count = 0;
}

static void end(void)
{
    xp_journal_t *journal = &xp_run.journal;

    XP_JOURNAL(journal, XP_EVENT_ERROR_TOTAL, error_count);
    for (size_t kind = 0; kind < XP_CALL_KIND_COUNT; kind++) {
        if (tallies[kind].count > 0) {
            XP_JOURNAL(journal, XP_EVENT_CALL_TOTAL, kind, tallies[kind].count,
                       tallies[kind].total_us);
            xp_journal_cut(journal, xp_call_list_name(xp_call_kinds[kind].list),
                           tallies[kind].count - tallies[kind].listed);
        }
    }
}

const xp_recorder_t xp_activity_recorder = {.begin = begin, .end = end};
