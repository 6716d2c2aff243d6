/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps an open incident from hiding what is learned later, or what breaks while it lasts. */
#include <string.h>

#include <apr_strings.h>

#include "engine/watch/explain/words.h"
#include "engine/watch/incidents/round.h"

/* A deploy may be posted afterwards, and a rollback is certain only minutes after it began. */
static void blame_late_deploy(const xp_round_t *round, json_t *incident)
{
    xp_history_t history = xp_round_history(round);
    const json_t *deploy = xp_history_deploy(&history, xp_json_string_at(incident, "vhost"),
                                             xp_record_time(incident, "own.blamed.0"),
                                             xp_record_time(incident, "own.blamed.1"));

    if (!xp_round_is_later_deploy(round, incident, deploy)) {
        return;
    }
    const char *message = xp_json_string_at(incident, "message");
    const char *old = xp_words_after_deploy(
        xp_record_find(round->deploys, xp_json_string_at(incident, "deploy")), round->pool);
    const char *new = xp_words_after_deploy(deploy, round->pool);
    const char *place = old[0] != '\0' ? strstr(message, old) : NULL;

    message = place != NULL ? apr_psprintf(round->pool, "%.*s%s%s", (int)(place - message), message,
                                           new, place + strlen(old))
                            : apr_psprintf(round->pool, "%s It began%s.", message, new);
    json_object_update_new(incident, json_pack("{so ss}", "message", xp_json_text(message),
                                               "deploy", xp_json_string_at(deploy, "id")));
    xp_incident_mark_changed(incident);
}

/* Only the endpoints that an incident names are followed, which bounds the work. */
static void judge_latest_step(xp_round_t *round, const xp_signal_t *signal, const char *key,
                              apr_pool_t *pool)
{
    const json_t *endpoint = xp_json_keep(xp_json_text(signal->endpoint), pool);
    int64_t previous_us = signal->since_us;
    json_t *holder = NULL;
    json_t *incident;
    size_t i;

    json_array_foreach(round->incidents->current, i, incident) {
        if (xp_incident_has_signal(incident, key) && xp_incident_has_endpoint(incident, endpoint)) {
            holder = holder != NULL ? holder : incident;
            previous_us = xp_most(previous_us, xp_record_time(incident, "start"));
        }
    }
    json_t *steps = xp_json_at(holder, "own.steps");
    xp_history_t history = xp_round_history(round);
    int64_t step_us = xp_onset_latest_step(&history, signal);
    xp_onset_t onset;

    previous_us = xp_most(previous_us, xp_record_time(steps, key));
    if (holder == NULL || step_us <= previous_us) {
        return;
    }
    xp_round_begin_reading(round, pool);

    xp_step_result_t result =
        xp_onset_judge_step(&onset, &round->inquiry.source, &history, signal, previous_us, step_us);
    bool is_settled = result == XP_STEP_HARMFUL
                          ? xp_round_inquire(round, signal, key, &onset, pool) &&
                                !xp_round_must_wait(round, signal, key)
                          : result == XP_STEP_HARMLESS && !round->has_failed;

    if (is_settled) {
        json_object_set_new(steps, key, xp_json_seconds(step_us));
        xp_incident_mark_changed(holder);
    }
}

void xp_round_follow(xp_round_t *round, const apr_array_header_t *signals)
{
    json_t *incident;
    apr_pool_t *pool;
    size_t place;

    xp_round_read(round);
    json_array_foreach(round->incidents->current, place, incident) {
        if (xp_incident_is_open(incident)) {
            blame_late_deploy(round, incident);
        }
    }
    apr_pool_create(&pool, round->pool);
    for (int i = 0; i < signals->nelts && xp_round_has_time(round); i++, apr_pool_clear(pool)) {
        const xp_signal_t *signal = XP_AT(signals, i, xp_signal_t);
        const char *key = xp_signal_key_text(signal, pool);

        if (signal->kind == XP_SIGNAL_SLOWER && signal->vhost != NULL && signal->endpoint != NULL &&
            !xp_round_must_wait(round, signal, key)) {
            judge_latest_step(round, signal, key, pool);
        }
    }
}
