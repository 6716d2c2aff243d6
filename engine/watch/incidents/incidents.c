/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/incidents.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/watch/budget.h"
#include "engine/watch/incidents/evidence.h"

#define INQUIRY_LIMIT_NS (5 * XP_NS_PER_SECOND)
#define ROUND_LIMIT_NS XP_NS_PER_SECOND
#define MAX_NAMED_ENDPOINTS 20

/* An incident with this many signals takes its site's others of that kind without an inquiry. */
#define WIDESPREAD 10

/* Troubles that begin this near in time may have one cause. */
#define SIMULTANEOUS_US XP_MINUTE

/* Saturation makes everything slow. What is still slow this long after it has its own cause. */
#define AFTER_SATURATION_US (90 * XP_SECOND)

/* A signal that another server's incident explains is looked at again after this long. */
#define DEFERRED_FOR_US (2 * XP_MINUTE)

#define RENEW_EVERY_US XP_MINUTE

struct xp_incidents_t {
    xp_records_t *records;
    json_t *current;
    json_t *deferred; /* For each such signal: {incident, since}. */
    int64_t saturated_us;
    xp_budget_t budget;
};

typedef struct {
    xp_incidents_t *incidents;
    xp_inquiry_t inquiry;
    json_t *raised; /* A member for each signal's key. */
    json_t *known;  /* Every server's incidents; NULL until they are needed. */
    apr_pool_t *pool;
} round_t;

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

static const char *key_text(const xp_signal_t *signal, apr_pool_t *pool)
{
    return apr_psprintf(pool, "%016" APR_UINT64_T_HEX_FMT, signal->key);
}

static bool is_kind(const json_t *incident, xp_signal_kind_t kind)
{
    return xp_record_has(incident, "kind", xp_signal_name(kind));
}

static void read_records(round_t *round)
{
    if (round->known == NULL) {
        xp_records_fetch(round->incidents->records, round->pool);

        const json_t *all = xp_records_all(round->incidents->records, round->pool);

        round->known = xp_view_list(all, "incident", round->inquiry.now_us, round->pool);
        round->inquiry.deploys = xp_view_list(all, "deploy", round->inquiry.now_us, round->pool);
    }
}

static void begin_reading(round_t *round, apr_pool_t *pool)
{
    round->inquiry.source.pool = pool;
    round->inquiry.source.deadline_ns = xp_clock_now() + INQUIRY_LIMIT_NS;
}

/* Ending. */

static bool has_raised_signal(const round_t *round, const json_t *incident)
{
    const json_t *value;
    const char *key;

    json_object_foreach(xp_json_at(incident, "own.signals"), key, value)
    {
        if (json_object_get(round->raised, key) != NULL) {
            return true;
        }
    }
    return false;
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
static void end_incident(round_t *round, json_t *incident)
{
    xp_records_t *records = round->incidents->records;
    int64_t now_us = round->inquiry.now_us;
    bool is_accepted = was_accepted(incident, now_us);

    json_object_update_new(
        incident, json_pack("{so sb}", "end", xp_json_seconds(now_us), "accepted", is_accepted));
    json_object_clear(xp_json_at(incident, "own.signals"));
    xp_incident_mark_changed(incident);
    if (is_kind(incident, XP_SIGNAL_SATURATED)) {
        json_t *evidence;

        (void)xp_records_details(&evidence, records, incident, round->pool);
        begin_reading(round, round->pool);
        if (xp_evidence_keep_traces(evidence, json_object_get(incident, "examples"),
                                    &round->inquiry.source)) {
            (void)xp_records_put_details(records, incident, evidence, round->pool);
        }
    }
}

static void review(round_t *round)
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
        } else if (xp_has_passed(RENEW_EVERY_US, xp_record_time(incident, "updated"), now_us)) {
            xp_incident_mark_changed(incident);
        }
    }
}

/* Opening. */

static bool share(const json_t *a, const json_t *b, const char *member)
{
    return json_is_string(json_object_get(a, member)) &&
           json_equal(json_object_get(a, member), json_object_get(b, member));
}

static bool has_endpoint(const json_t *incident, const json_t *endpoint)
{
    const json_t *endpoints = json_object_get(incident, "endpoints");

    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        if (json_equal(json_array_get(endpoints, i), endpoint)) {
            return true;
        }
    }
    return false;
}

static bool has_same_cause(const json_t *incident, const json_t *draft, const xp_signal_t *signal)
{
    bool is_simultaneous =
        llabs(xp_record_time(incident, "start") - xp_record_time(draft, "start")) < SIMULTANEOUS_US;

    if (!xp_incident_is_open(incident) || !xp_record_has(incident, "vhost", signal->vhost)) {
        return false;
    }
    /* A fatal error is a new one too, and brings warnings with it. */
    if (signal->kind == XP_SIGNAL_NEW_ERROR) {
        return (is_kind(incident, XP_SIGNAL_NEW_ERROR) || is_kind(incident, XP_SIGNAL_FAILING)) &&
               (is_simultaneous || share(incident, draft, "code_key"));
    }
    if (!is_kind(incident, signal->kind)) {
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

    return signal->endpoint[0] == '\0' || share(incident, draft, "key") ||
           share(incident, draft, "code_key") || share(incident, draft, "dependency_key") ||
           has_endpoint(incident, json_object_get(draft, "endpoint")) ||
           (is_common && is_simultaneous);
}

/* A job's day counts from when it was missed, which is well after it was due. */
static int64_t acceptance_of(const xp_signal_t *signal, int64_t now_us)
{
    return signal->kind == XP_SIGNAL_SATURATED    ? 0
           : signal->kind == XP_SIGNAL_JOB_MISSED ? now_us + XP_ACCEPTED_AFTER_US
                                                  : signal->since_us + XP_ACCEPTED_AFTER_US;
}

static void attach(const round_t *round, json_t *incident, const xp_signal_t *signal,
                   const char *key)
{
    json_t *endpoints = json_object_get(incident, "endpoints");
    json_t *endpoint = xp_json_keep(xp_json_text(signal->endpoint), round->pool);

    if (signal->endpoint[0] != '\0' && !has_endpoint(incident, endpoint)) {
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

static void defer(const round_t *round, const char *key, const char *incident_id)
{
    json_object_set_new(round->incidents->deferred, key,
                        json_pack("{ss so}", "incident", incident_id, "since",
                                  xp_json_seconds(round->inquiry.now_us)));
}

/*
 * Servers that meet the same trouble at the same moment arrive at the same id, and the cluster lets
 * only one of them have it. An erased id is not used again, since its erasure would hide this too.
 */
static json_t *make_id(const round_t *round, const json_t *draft)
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

static void open_incident(round_t *round, json_t *draft, json_t *evidence, const char *key)
{
    xp_incidents_t *incidents = round->incidents;
    apr_pool_t *pool = round->inquiry.source.pool;

    json_object_set_new(draft, "id", make_id(round, draft));
    json_object_set_new(json_object_get(draft, "own"), "opened",
                        xp_json_seconds(round->inquiry.now_us));
    if (!xp_records_claim(incidents->records, draft, round->inquiry.now_us, pool)) {
        defer(round, key, xp_json_string_at(draft, "id"));
        round->known = NULL;
        return;
    }
    json_array_append(incidents->current, draft);
    begin_reading(round, pool);
    (void)xp_evidence_keep_traces(evidence, json_object_get(draft, "examples"),
                                  &round->inquiry.source);
    (void)xp_records_put_details(incidents->records, draft, evidence, pool);
}

static void inquire(round_t *round, const xp_signal_t *signal, const char *key, apr_pool_t *pool)
{
    json_t *current = round->incidents->current;
    json_t *evidence;
    json_t *incident;
    size_t open = 0;
    size_t i;

    read_records(round);
    begin_reading(round, pool);

    json_t *draft = xp_inquire(&evidence, &round->inquiry, signal);
    json_array_foreach(draft != NULL ? current : NULL, i, incident) {
        open += xp_incident_is_open(incident);
        if (has_same_cause(incident, draft, signal)) {
            attach(round, incident, signal, key);
            return;
        }
    }
    json_array_foreach(draft != NULL ? round->known : NULL, i, incident) {
        const char *id = xp_json_string_at(incident, "id");

        if (xp_record_find(current, id) == NULL && has_same_cause(incident, draft, signal)) {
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

/* @return whether an open incident has the signal now */
static bool is_covered(const round_t *round, const xp_signal_t *signal, const char *key)
{
    json_t *widespread = NULL;
    json_t *incident;
    size_t i;

    json_array_foreach(round->incidents->current, i, incident) {
        const json_t *signals = xp_json_at(incident, "own.signals");

        if (json_object_get(signals, key) != NULL) {
            return true;
        }
        if (json_object_size(signals) >= WIDESPREAD && is_kind(incident, signal->kind) &&
            xp_record_has(incident, "vhost", signal->vhost)) {
            widespread = incident;
        }
    }
    if (widespread != NULL) {
        attach(round, widespread, signal, key);
    }
    return widespread != NULL;
}

/* A deferral lasts while the other server's incident does, and a while longer. */
static void review_deferred(round_t *round)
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
            read_records(round);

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

static bool must_wait(const round_t *round, const xp_signal_t *signal, const char *key)
{
    bool follows_saturation =
        signal->origin == XP_ORIGIN_HTTP &&
        (signal->kind == XP_SIGNAL_SLOWER || signal->kind == XP_SIGNAL_FAILING) &&
        !xp_has_passed(AFTER_SATURATION_US, round->incidents->saturated_us, round->inquiry.now_us);

    return follows_saturation || json_object_get(round->incidents->deferred, key) != NULL;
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
    round_t round = {incidents, inquiry, xp_json_keep(json_object(), scratch), NULL, scratch};
    uint64_t limit_ns = xp_clock_now() + ROUND_LIMIT_NS;
    bool has_backlog = false;

    qsort(signals->elts, (size_t)signals->nelts, sizeof(xp_signal_t), most_urgent_first);
    for (int i = 0; i < signals->nelts; i++) {
        const xp_signal_t *signal = XP_AT(signals, i, xp_signal_t);

        json_object_set_new(round.raised, key_text(signal, scratch), json_true());
        if (signal->kind == XP_SIGNAL_SATURATED) {
            incidents->saturated_us = inquiry.now_us;
        }
    }
    review(&round);
    review_deferred(&round);
    for (int i = 0; i < signals->nelts; i++) {
        const xp_signal_t *signal = XP_AT(signals, i, xp_signal_t);
        const char *key = key_text(signal, scratch);
        apr_pool_t *pool;

        if (signal->vhost == NULL || signal->endpoint == NULL || is_covered(&round, signal, key) ||
            must_wait(&round, signal, key)) {
            continue;
        }
        if (signal->kind != XP_SIGNAL_SATURATED &&
            (xp_clock_now() > limit_ns || !xp_budget_allows(&incidents->budget))) {
            has_backlog = true;
            continue;
        }
        apr_pool_create(&pool, scratch);
        inquire(&round, signal, key, pool);
        apr_pool_destroy(pool);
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
