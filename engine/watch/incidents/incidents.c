/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/incidents.h"

#include <stdlib.h>

#include "engine/watch/incidents/evidence.h"
#include "engine/watch/incidents/round.h"

#define ROUND_LIMIT_NS XP_NS_PER_SECOND

/* A signal that another server's incident explains is looked at again after this long. */
#define DEFERRED_FOR_US (2 * XP_MINUTE)

#define RENEW_EVERY_US XP_MINUTE
#define FOLLOW_EVERY_US (10 * XP_SECOND)

xp_incidents_t *xp_incidents_open(xp_records_t *records, apr_pool_t *pool)
{
    xp_incidents_t *incidents = apr_pcalloc(pool, sizeof *incidents);

    incidents->records = records;
    incidents->current = xp_records_own(records, "incident", pool);
    incidents->deferred = xp_json_keep(json_object(), pool);
    return incidents;
}

json_t *xp_incidents_current(const xp_incidents_t *incidents)
{
    return incidents->current;
}

static bool has_raised_signal(const xp_round_t *round, const json_t *incident)
{
    const json_t *value;
    const char *key;

    json_object_foreach(xp_json_at(incident, "own.signals"), key, value)
    {
        if (json_is_number(value) && json_object_get(round->raised, key) != NULL) {
            return true;
        }
    }
    return false;
}

/* If such a signal comes back, it may have another cause. */
static void release_lowered_signals(const xp_round_t *round, json_t *incident)
{
    json_t *signals = xp_json_at(incident, "own.signals");
    const json_t *value;
    const char *key;

    json_object_foreach(signals, key, value)
    {
        if (json_is_number(value) && json_object_get(round->raised, key) == NULL) {
            json_object_set_new(signals, key, json_null());
            xp_incident_mark_changed(incident);
        }
    }
}

/* A signal that goes at any other time than its acceptance has gone because the trouble has. */
static bool was_accepted(const json_t *incident, int64_t now_us)
{
    const json_t *accepted;
    const char *key;

    json_object_foreach(xp_json_at(incident, "own.signals"), key, accepted)
    {
        int64_t accepted_us = xp_record_time(accepted, "");

        if (accepted_us > xp_record_time(incident, "updated") - XP_MINUTE &&
            accepted_us < now_us + XP_MINUTE) {
            return true;
        }
    }
    return false;
}

/* The requests that saturated the server have traces only now that they have ended. */
static void end_incident(xp_round_t *round, json_t *incident)
{
    xp_records_t *records = round->incidents->records;
    int64_t now_us = round->inquiry.now_us;
    bool is_accepted = was_accepted(incident, now_us);

    json_object_update_new(
        incident, json_pack("{so sb}", "end", xp_json_seconds(now_us), "accepted", is_accepted));
    json_object_clear(xp_json_at(incident, "own.signals"));
    xp_incident_mark_changed(incident);
    if (xp_incident_is_kind(incident, XP_SIGNAL_SATURATED)) {
        json_t *evidence;

        (void)xp_records_details(&evidence, records, incident, round->pool);
        xp_round_begin_reading(round, round->pool);
        if (xp_evidence_keep_traces(evidence, json_object_get(incident, "examples"),
                                    &round->inquiry.source)) {
            (void)xp_records_put_details(records, incident, evidence, round->pool);
        }
    }
}

static void review(xp_round_t *round)
{
    json_t *current = round->incidents->current;
    int64_t now_us = round->inquiry.now_us;

    for (size_t i = json_array_size(current); i-- > 0;) {
        json_t *incident = json_array_get(current, i);

        if (!xp_incident_is_open(incident)) {
            if (xp_has_passed(XP_ALERT_PATIENCE_US + XP_MINUTE, xp_record_time(incident, "end"),
                              now_us)) {
                json_array_remove(current, i);
            }
        } else if (!has_raised_signal(round, incident)) {
            end_incident(round, incident);
        } else {
            release_lowered_signals(round, incident);
            if (xp_has_passed(RENEW_EVERY_US, xp_record_time(incident, "updated"), now_us)) {
                xp_incident_mark_changed(incident);
            }
        }
    }
}

/* A deferral lasts while the other server's incident does, and a while longer. */
static void review_deferred(xp_round_t *round)
{
    json_t *deferred = round->incidents->deferred;
    json_t *deferral;
    const char *key;
    void *next;

    json_object_foreach_safe(deferred, next, key, deferral)
    {
        if (json_object_get(round->raised, key) == NULL) {
            json_object_del(deferred, key);
        } else if (xp_has_passed(DEFERRED_FOR_US, xp_record_time(deferral, "since"),
                                 round->inquiry.now_us)) {
            xp_round_fetch(round);

            const json_t *other =
                xp_record_find(round->known, xp_json_string_at(deferral, "incident"));
            int64_t until_us = other == NULL                ? 0
                               : xp_incident_is_open(other) ? round->inquiry.now_us
                                                            : xp_record_time(other, "end");

            json_object_set_new(deferral, "since", xp_json_seconds(until_us));
            if (round->inquiry.now_us - until_us >= DEFERRED_FOR_US) {
                json_object_del(deferred, key);
            }
        }
    }
}

/* By kind, and a site as a whole after its endpoints, whose inquiries tell more. */
static int most_urgent_first(const void *left, const void *right)
{
    const xp_signal_t *a = left;
    const xp_signal_t *b = right;
    bool is_a_site = a->endpoint == NULL || a->endpoint[0] == '\0';
    bool is_b_site = b->endpoint == NULL || b->endpoint[0] == '\0';

    return a->kind != b->kind       ? (a->kind > b->kind ? 1 : -1)
           : is_a_site != is_b_site ? is_a_site - is_b_site
                                    : (a->since_us > b->since_us) - (a->since_us < b->since_us);
}

bool xp_incidents_update(xp_incidents_t *incidents, const apr_array_header_t *signals,
                         xp_inquiry_t inquiry, apr_pool_t *scratch)
{
    xp_round_t round = {.incidents = incidents,
                        .inquiry = inquiry,
                        .raised = xp_json_keep(json_object(), scratch),
                        .limit_ns = xp_clock_now() + ROUND_LIMIT_NS,
                        .pool = scratch};
    bool has_backlog = false;

    qsort(signals->elts, (size_t)signals->nelts, sizeof(xp_signal_t), most_urgent_first);
    for (int i = 0; i < signals->nelts; i++) {
        const xp_signal_t *signal = XP_AT(signals, i, xp_signal_t);

        json_object_set_new(round.raised, xp_signal_key_text(signal, scratch), json_true());
        if (signal->kind == XP_SIGNAL_SATURATED) {
            incidents->saturated_us = inquiry.now_us;
        }
    }
    review(&round);
    review_deferred(&round);
    for (int i = 0; i < signals->nelts; i++) {
        const xp_signal_t *signal = XP_AT(signals, i, xp_signal_t);
        const char *key = xp_signal_key_text(signal, scratch);
        apr_pool_t *pool;

        if (signal->vhost == NULL || signal->endpoint == NULL ||
            xp_round_cover(&round, signal, key) || xp_round_must_wait(&round, signal, key)) {
            continue;
        }
        if (signal->kind != XP_SIGNAL_SATURATED && !xp_round_has_time(&round)) {
            has_backlog = true;
            continue;
        }
        apr_pool_create(&pool, scratch);
        xp_round_fetch(&round);

        xp_history_t history = xp_round_history(&round);
        xp_onset_t onset = xp_onset_find(&history, signal, pool);

        has_backlog |= !xp_round_inquire(&round, signal, key, &onset, pool);
        apr_pool_destroy(pool);
    }
    if (signals->nelts > 0 &&
        xp_has_passed(FOLLOW_EVERY_US, incidents->followed_us, inquiry.now_us)) {
        incidents->followed_us = inquiry.now_us;
        xp_round_follow(&round, signals);
    }
    return has_backlog;
}

bool xp_incidents_save(xp_incidents_t *incidents, int64_t now_us)
{
    bool has_changed = false;
    json_t *incident;
    size_t i;

    json_array_foreach(incidents->current, i, incident) {
        if (json_object_del(json_object_get(incident, "own"), "changed") == 0) {
            xp_records_put(incidents->records, incident, now_us);
            has_changed = true;
        }
    }
    return has_changed;
}
