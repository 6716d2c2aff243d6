/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the incident to which a signal belongs, and opens one if there is none. */
#include <stdlib.h>

#include "engine/base/hash.h"
#include "engine/watch/incidents/evidence.h"
#include "engine/watch/incidents/round.h"

#define MAX_NAMED_ENDPOINTS 20

/*
 * An incident with this many signals takes its site's others of that kind without an inquiry,
 * unless they follow a later deploy.
 */
#define WIDESPREAD 10

/* A store that is slow for a moment must not cost the cause, nor one that is down the alert. */
#define MAX_RETRIES 3

/* Troubles that begin this near in time may have one cause. */
#define SIMULTANEOUS_US XP_MINUTE

static bool share(const json_t *a, const json_t *b, const char *member)
{
    return json_is_string(json_object_get(a, member)) &&
           json_equal(json_object_get(a, member), json_object_get(b, member));
}

/* @param is_own whether the incident is this server's */
static bool has_same_cause(const json_t *incident, const json_t *draft, const xp_signal_t *signal,
                           const char *key, bool is_own)
{
    bool is_simultaneous =
        llabs(xp_record_time(incident, "start") - xp_record_time(draft, "start")) < SIMULTANEOUS_US;

    if (!xp_incident_is_open(incident) || !xp_record_has(incident, "vhost", signal->vhost)) {
        return false;
    }
    /* A fatal error is a new one too, and brings warnings with it. */
    if (signal->kind == XP_SIGNAL_NEW_ERROR) {
        return (xp_incident_is_kind(incident, XP_SIGNAL_NEW_ERROR) ||
                xp_incident_is_kind(incident, XP_SIGNAL_FAILING)) &&
               (is_simultaneous || share(incident, draft, "code_key"));
    }
    if (!xp_incident_is_kind(incident, signal->kind)) {
        return false;
    }
    /*
     * Code does not change without a deploy. If it slows down in several places at once, the
     * machine did. Jobs that stop together have lost their scheduler.
     */
    bool is_common =
        signal->kind == XP_SIGNAL_JOB_MISSED ||
        (json_is_true(json_object_get(incident, "is_in_php")) &&
         json_is_true(json_object_get(draft, "is_in_php")) && xp_record_has(draft, "deploy", ""));

    /*
     * Another server may name another cause for the same slowness. An endpoint that recovered and
     * is back belongs to its old incident too, unless it has a cause of its own now.
     */
    bool is_same_endpoint =
        xp_incident_has_endpoint(incident, json_object_get(draft, "endpoint")) &&
        (!is_own || (!xp_incident_has_signal(incident, key) &&
                     (is_common || xp_record_has(draft, "code_key", ""))));

    return signal->endpoint[0] == '\0' || share(incident, draft, "key") ||
           share(incident, draft, "code_key") || share(incident, draft, "dependency_key") ||
           is_same_endpoint || (is_common && is_simultaneous);
}

/* A job's day counts from when it was missed, which is well after it was due. */
static int64_t acceptance_of(const xp_signal_t *signal, int64_t now_us)
{
    return signal->kind == XP_SIGNAL_SATURATED    ? 0
           : signal->kind == XP_SIGNAL_JOB_MISSED ? now_us + XP_ACCEPTED_AFTER_US
                                                  : signal->since_us + XP_ACCEPTED_AFTER_US;
}

static void attach(const xp_round_t *round, json_t *incident, const xp_signal_t *signal,
                   const char *key)
{
    json_t *endpoints = json_object_get(incident, "endpoints");
    json_t *endpoint = xp_json_keep(xp_json_text(signal->endpoint), round->pool);

    if (signal->endpoint[0] != '\0' && !xp_incident_has_endpoint(incident, endpoint) &&
        json_object_get(xp_json_at(incident, "own.signals"), key) == NULL) {
        if (json_array_size(endpoints) < MAX_NAMED_ENDPOINTS) {
            json_array_append(endpoints, endpoint);
        }
        json_object_set_new(incident, "endpoint_count",
                            json_integer(xp_json_number_at(incident, "endpoint_count") + 1));
    }
    json_object_set_new(xp_json_at(incident, "own.signals"), key,
                        xp_json_seconds(acceptance_of(signal, round->inquiry.now_us)));
    xp_incident_mark_changed(incident);
}

static void defer(const xp_round_t *round, const char *key, const char *incident_id)
{
    json_object_set_new(round->incidents->deferred, key,
                        json_pack("{ss so}", "incident", incident_id, "since",
                                  xp_json_seconds(round->inquiry.now_us)));
}

/*
 * Servers that meet the same trouble at the same moment arrive at the same id, and the cluster lets
 * only one of them have it. An erased id is not used again, since its erasure would hide this too.
 */
static json_t *make_id(const xp_round_t *round, const json_t *draft)
{
    const char *key = xp_json_string_at(draft, "key");
    uint64_t id = xp_hash_text(key, (uint64_t)(round->inquiry.now_us / XP_DAY));
    const json_t *all = xp_records_all(round->incidents->records, round->pool);

    for (;; id++) {
        json_t *text = xp_json_key(id);

        if (xp_record_find(all, json_string_value(text)) == NULL &&
            !xp_view_is_erased(all, json_string_value(text))) {
            return text;
        }
        json_decref(text);
    }
}

static void open_incident(xp_round_t *round, json_t *draft, json_t *evidence, const char *key)
{
    xp_incidents_t *incidents = round->incidents;
    apr_pool_t *pool = round->inquiry.source.pool;

    json_object_set_new(draft, "id", make_id(round, draft));
    json_object_set_new(json_object_get(draft, "own"), "opened",
                        xp_json_seconds(round->inquiry.now_us));
    if (!xp_records_claim(incidents->records, draft, round->inquiry.now_us, pool)) {
        defer(round, key, xp_json_string_at(draft, "id"));
        round->has_fetched = false;
        return;
    }
    json_array_append(incidents->current, draft);
    xp_round_begin_reading(round, pool);
    (void)xp_evidence_keep_traces(evidence, json_object_get(draft, "examples"),
                                  &round->inquiry.source);
    (void)xp_records_put_details(incidents->records, draft, evidence, pool);
}

static void place(xp_round_t *round, const xp_signal_t *signal, const char *key,
                  const json_t *deploy, json_t *draft, json_t *evidence)
{
    json_t *current = round->incidents->current;
    json_t *incident;
    size_t open = 0;
    size_t i;

    json_array_foreach(draft != NULL ? current : NULL, i, incident) {
        open += xp_incident_is_open(incident);

        /* A deploy that makes a known cause worse is news. */
        if (has_same_cause(incident, draft, signal, key, true) &&
            !(xp_incident_has_signal(incident, key) &&
              xp_round_is_later_deploy(round, incident, deploy))) {
            attach(round, incident, signal, key);
            return;
        }
    }
    json_array_foreach(draft != NULL ? round->known : NULL, i, incident) {
        const char *id = xp_json_string_at(incident, "id");

        if (xp_record_find(current, id) == NULL &&
            has_same_cause(incident, draft, signal, key, false)) {
            defer(round, key, id);
            return;
        }
    }
    if (draft == NULL || (open >= XP_MAX_OPEN_INCIDENTS && signal->kind != XP_SIGNAL_SATURATED)) {
        defer(round, key, "");
        return;
    }
    json_object_set_new(draft, "endpoint_count", json_integer(0));
    attach(round, draft, signal, key);
    open_incident(round, draft, evidence, key);
}

bool xp_round_inquire(xp_round_t *round, const xp_signal_t *signal, const char *key,
                      const xp_onset_t *onset, apr_pool_t *pool)
{
    int *failures = &round->incidents->failed_inquiries;
    json_t *evidence = NULL;

    xp_round_fetch(round);
    xp_round_begin_reading(round, pool);

    json_t *draft = xp_inquire(&evidence, &round->inquiry, signal, onset);
    if (round->has_failed && *failures < MAX_RETRIES) {
        ++*failures;
        return false;
    }
    *failures = round->has_failed ? *failures : 0;
    place(round, signal, key, onset->deploy, draft, evidence);
    return true;
}

static bool is_widespread_for(xp_round_t *round, const json_t *incident, const xp_signal_t *signal)
{
    if (json_object_size(xp_json_at(incident, "own.signals")) < WIDESPREAD ||
        !xp_incident_is_kind(incident, signal->kind) ||
        !xp_record_has(incident, "vhost", signal->vhost)) {
        return false;
    }
    xp_round_read(round);

    xp_history_t history = xp_round_history(round);
    return !xp_round_is_later_deploy(round, incident,
                                     xp_onset_find(&history, signal, round->pool).deploy);
}

bool xp_round_cover(xp_round_t *round, const xp_signal_t *signal, const char *key)
{
    json_t *incident;
    size_t i;

    json_array_foreach(round->incidents->current, i, incident) {
        if (xp_incident_has_signal(incident, key)) {
            return true;
        }
    }
    json_array_foreach(round->incidents->current, i, incident) {
        if (is_widespread_for(round, incident, signal)) {
            attach(round, incident, signal, key);
            return true;
        }
    }
    return false;
}
