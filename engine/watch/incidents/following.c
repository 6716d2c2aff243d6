/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps an open incident from hiding what is learned later, or what breaks while it lasts. */
#include "engine/watch/incidents/round.h"

/* A deploy may be posted afterwards, and a rollback is certain only minutes after it began. */
static void blame_late_deploy(xp_round_t *round, json_t *incident, const xp_signal_t *signal,
                              apr_pool_t *pool)
{
    xp_history_t history = xp_round_history(round);
    xp_onset_t onset =
        xp_onset_find(&history, signal, xp_record_time(incident, "own.opened"), pool);
    json_t *evidence;
    json_t *draft;

    xp_round_begin_reading(round, pool);
    if (xp_round_is_later_deploy(round, incident, onset.deploy) &&
        (draft = xp_inquire(&evidence, &round->inquiry, signal, &onset)) != NULL) {
        xp_round_revise(round, incident, draft, evidence);
    }
}

/* @param explained_us when the latest incident that has the signal began */
static void judge_latest_step(xp_round_t *round, const xp_signal_t *signal, const char *key,
                              int64_t explained_us, apr_pool_t *pool)
{
    json_t *steps = round->incidents->steps;
    xp_history_t history = xp_round_history(round);
    int64_t step_us = xp_onset_latest_step(&history, signal);
    xp_onset_t onset;

    if (step_us <= xp_most(explained_us, json_integer_value(json_object_get(steps, key)))) {
        return;
    }
    xp_round_begin_reading(round, pool);

    xp_step_result_t result =
        xp_onset_judge_step(&onset, &round->inquiry.source, &history, signal, step_us);
    if (result != XP_STEP_UNDECIDED) {
        json_object_set_new(steps, key, json_integer(step_us));
    }
    if (result == XP_STEP_HARMFUL) {
        xp_round_inquire(round, signal, key, &onset, pool);
    }
}

/* Only the endpoints that an incident names are followed, which bounds the work. */
static void follow(xp_round_t *round, const xp_signal_t *signal, const char *key, apr_pool_t *pool)
{
    const json_t *endpoint = xp_json_keep(xp_json_text(signal->endpoint), pool);
    bool is_named = false;
    int64_t explained_us = 0;
    json_t *incident;
    size_t i;

    xp_round_read(round);
    json_array_foreach(round->incidents->current, i, incident) {
        if (!xp_incident_has_signal(incident, key)) {
            continue;
        }
        if (xp_record_has(incident, "own.first", key)) {
            blame_late_deploy(round, incident, signal, pool);
        }
        is_named |= xp_incident_has_endpoint(incident, endpoint);
        explained_us = xp_most(explained_us, xp_record_time(incident, "start"));
    }
    if (is_named) {
        judge_latest_step(round, signal, key, explained_us, pool);
    }
}

void xp_round_follow(xp_round_t *round, const apr_array_header_t *signals)
{
    const char *gone;
    apr_pool_t *pool;
    json_t *step;
    void *next;

    json_object_foreach_safe(round->incidents->steps, next, gone, step)
    {
        if (json_object_get(round->raised, gone) == NULL) {
            json_object_del(round->incidents->steps, gone);
        }
    }
    apr_pool_create(&pool, round->pool);
    for (int i = 0; i < signals->nelts && xp_round_has_time(round); i++, apr_pool_clear(pool)) {
        const xp_signal_t *signal = XP_AT(signals, i, xp_signal_t);
        const char *key = xp_signal_key_text(signal, pool);

        if (signal->vhost != NULL && signal->endpoint != NULL &&
            !xp_round_must_wait(round, signal, key)) {
            follow(round, signal, key, pool);
        }
    }
}
