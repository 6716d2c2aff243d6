/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_INCIDENTS_ROUND_H
#define XP_WATCH_INCIDENTS_ROUND_H

#include "engine/watch/budget.h"
#include "engine/watch/incidents/incidents.h"

/* What the files behind incidents.h share. A round is one call of xp_incidents_update(). */

struct xp_incidents_t {
    xp_records_t *records;
    json_t *current;
    json_t *deferred;     /* For each such signal: {incident, since}. */
    int failed_inquiries; /* In a row. */
    int64_t followed_us;
    int64_t saturated_us;
    xp_budget_t budget;
};

typedef struct {
    xp_incidents_t *incidents;
    xp_inquiry_t inquiry;
    json_t *raised;  /* A member for each signal's key. */
    json_t *known;   /* Every server's incidents; NULL until they are needed. */
    json_t *deploys; /* Read with them. */
    bool has_fetched;
    bool has_failed; /* A read of the store, since xp_round_begin_reading(). */
    uint64_t limit_ns;
    apr_pool_t *pool;
} xp_round_t;

/** The name under which JSON objects hold the signal. */
const char *xp_signal_key_text(const xp_signal_t *signal, apr_pool_t *pool);

bool xp_incident_is_kind(const json_t *incident, xp_signal_kind_t kind);
bool xp_incident_has_signal(const json_t *incident, const char *key);
bool xp_incident_has_endpoint(const json_t *incident, const json_t *endpoint);

/** Set `known` and `deploys`. Fetching first asks the fleet for news, once in a round. */
void xp_round_read(xp_round_t *round);
void xp_round_fetch(xp_round_t *round);

xp_history_t xp_round_history(const xp_round_t *round);

/** Whether the deploy is newer than the one that the incident blames. False for NULL. */
bool xp_round_is_later_deploy(const xp_round_t *round, const json_t *incident,
                              const json_t *deploy);

/** Give the inquiry's source a pool and a new deadline. */
void xp_round_begin_reading(xp_round_t *round, apr_pool_t *pool);

bool xp_round_has_time(const xp_round_t *round);

/** Whether a saturation, or another server's incident, explains the signal for now. */
bool xp_round_must_wait(const xp_round_t *round, const xp_signal_t *signal, const char *key);

/* In opening.c. */

/** @return whether an open incident has the signal, or has now taken it without an inquiry */
bool xp_round_cover(xp_round_t *round, const xp_signal_t *signal, const char *key);

/**
 * Give the signal to the incident that has its cause, or to a new one, or defer it.
 * @return false if the store could not be read, and the inquiry is to be repeated
 */
bool xp_round_inquire(xp_round_t *round, const xp_signal_t *signal, const char *key,
                      const xp_onset_t *onset, apr_pool_t *pool);

/* In following.c. */

/** Look again at the open incidents and their signals. */
void xp_round_follow(xp_round_t *round, const apr_array_header_t *signals);

#endif
