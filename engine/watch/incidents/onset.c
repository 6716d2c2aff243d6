/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/onset.h"

#include "engine/watch/detect/cusum.h"
#include "engine/watch/records/view.h"

/* A deploy is blamed for what begins this soon after it. */
#define BLAMED_FOR_US (10 * XP_MINUTE)

#define HISTORY_US (14 * XP_DAY)

/* A step is judged with this much time and this many traces after it. */
#define STEP_AGE_US XP_MINUTE
#define STEP_TRACES 20

/* On each side of a step. So few that an earlier drift is not taken for its doing. */
#define COMPARED_TRACES 100

const json_t *xp_history_deploy(const xp_history_t *history, const char *vhost, int64_t earliest_us,
                                int64_t latest_us)
{
    const json_t *deploy;
    size_t i;

    json_array_foreach(history->deploys, i, deploy) {
        int64_t time_us = xp_record_time(deploy, "time");

        if (time_us <= latest_us && time_us >= earliest_us &&
            (vhost[0] == '\0' || xp_record_has(deploy, "vhost", "") ||
             xp_record_has(deploy, "vhost", vhost))) {
            return deploy;
        }
    }
    return NULL;
}

/* The slices around the start hold requests of both kinds, so neither side takes them. */
static xp_onset_t make_onset(const xp_history_t *history, const xp_signal_t *signal,
                             int64_t since_us, int64_t earliest_us, int64_t latest_us,
                             apr_pool_t *pool)
{
    const json_t *deploy = xp_history_deploy(history, signal->vhost, earliest_us, latest_us);
    int64_t deployed_us = deploy != NULL ? xp_record_time(deploy, "time") : since_us;
    const char *filter = xp_filter_of(signal->vhost, signal->endpoint, pool);

    return (xp_onset_t){
        .since_us = xp_most(since_us, deployed_us),
        .blamed_us = {earliest_us, latest_us},
        .deploy = deploy,
        .before = {filter, signal->origin, since_us - HISTORY_US,
                   xp_least(deployed_us, since_us - XP_SLICE_US)},
        .during = {filter, signal->origin, xp_most(deployed_us, since_us + XP_SLICE_US),
                   history->now_us},
    };
}

/* The start of a slowdown is an estimate, and may be a little before the deploy that caused it. */
xp_onset_t xp_onset_find(const xp_history_t *history, const xp_signal_t *signal, apr_pool_t *pool)
{
    int64_t since_us = signal->since_us;

    return make_onset(history, signal, since_us, since_us - BLAMED_FOR_US,
                      since_us + (history->now_us - since_us) / 2, pool);
}

int64_t xp_onset_latest_step(const xp_history_t *history, const xp_signal_t *signal)
{
    const json_t *deploy =
        xp_history_deploy(history, signal->vhost, signal->since_us, history->now_us - STEP_AGE_US);

    return xp_most(xp_record_time(deploy, "time"), signal->worse_since_us);
}

/* Both sides end at the neighbouring steps. A deploy that was judged already is not blamed. */
static xp_onset_t onset_of_step(const xp_history_t *history, const xp_signal_t *signal,
                                int64_t previous_us, int64_t step_us, apr_pool_t *pool)
{
    bool is_deploy = step_us != signal->worse_since_us;
    xp_onset_t onset =
        make_onset(history, signal, step_us, xp_most(previous_us + 1, step_us - BLAMED_FOR_US),
                   is_deploy ? step_us : step_us + STEP_AGE_US / 2, pool);
    const json_t *next;

    while (is_deploy && (next = xp_history_deploy(history, signal->vhost, step_us + 1,
                                                  onset.during.before_us - 1)) != NULL) {
        onset.during.before_us = xp_record_time(next, "time");
    }
    onset.before.after_us = previous_us;
    onset.before.before_us = step_us;
    onset.during.after_us = xp_most(onset.during.after_us, history->saturated_us);
    return onset;
}

/* @return how much more time the function takes than before; 0 if that is not among the changes */
static int64_t growth_of(const json_t *function, const xp_reason_t *reason)
{
    const json_t *change;
    size_t i;

    json_array_foreach(reason->differences, i, change) {
        if (xp_record_has(change, "function", xp_json_string_at(function, "function")) &&
            xp_record_has(change, "file", xp_json_string_at(function, "file"))) {
            return 1000 *
                   (xp_json_number_at(change, "after_ms") - xp_json_number_at(change, "before_ms"));
        }
    }
    return 0;
}

/*
 * Whether a new cause has taken the place of the old, as after a fix that breaks something else.
 * Most of its time must have come with the step, and most of the other extra time must have gone.
 */
static bool has_other_cause(const xp_source_t *source, xp_scope_t usual, const xp_onset_t *step)
{
    xp_reason_t now = xp_reason_of_time(source, usual, step->during);

    if (now.code_key == 0 || xp_tally_trend(&now.before->total, &now.after->total) <= 0) {
        return false;
    }
    xp_reason_t change = xp_reason_of_time(source, step->before, step->during);
    int64_t usual_us = xp_stats_mean(&now.before->total.timed);
    int64_t other_us = xp_stats_mean(&now.after->total.timed) - usual_us - now.explained_us;

    return change.before != NULL && growth_of(now.cause, &change) > now.explained_us / 2 &&
           other_us < (xp_stats_mean(&change.before->total.timed) - usual_us) / 2;
}

xp_step_result_t xp_onset_judge_step(xp_onset_t *onset, const xp_source_t *source,
                                     const xp_history_t *history, const xp_signal_t *signal,
                                     int64_t previous_us, int64_t step_us)
{
    *onset = onset_of_step(history, signal, previous_us, step_us, source->pool);

    const xp_period_t *after =
        xp_period_read(source, onset->during, COMPARED_TRACES, XP_GROUPS_OF_TROUBLE);
    if (after->total.timed_traces < STEP_TRACES) {
        return XP_STEP_UNDECIDED;
    }
    const xp_period_t *before =
        xp_period_read(source, onset->before, COMPARED_TRACES, XP_GROUPS_OF_TROUBLE);
    if (before->is_incomplete) {
        return XP_STEP_UNDECIDED;
    }
    onset->before = before->scope;
    if (xp_tally_trend(&before->total, &after->total) > 0) {
        return XP_STEP_HARMFUL;
    }
    xp_scope_t usual = xp_onset_find(history, signal, source->pool).before;

    if (has_other_cause(source, usual, onset)) {
        onset->before = usual;
        return XP_STEP_HARMFUL;
    }
    return XP_STEP_HARMLESS;
}
