/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/alerts/announcer.h"

#include <pthread.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/log.h"
#include "engine/watch/alerts/delivery.h"

/* An alert waits for the next slice's incidents, so that a flood is seen as one. */
#define GATHER_US (12 * XP_SECOND)
#define MAX_GATHER_US (30 * XP_SECOND)

/* More alerts at once than this become a summary. So do all that exceed the rate. */
#define MAX_SINGLE_ALERTS 3
#define BURST_ALERTS 6
#define ALERT_EVERY_US (2 * XP_MINUTE)

#define FIRST_RETRY_US (2 * XP_SECOND)
#define LAST_RETRY_US XP_MINUTE
#define RENEW_EVERY_US XP_MINUTE
#define TEST_EVERY_NS (5 * XP_NS_PER_SECOND)

typedef struct {
    const xp_receiver_t *receiver;
    int number;
    xp_delivery_t *delivery; /* Or NULL. */
    json_t *sending;         /* For the id of each incident in it, "open" or "end". */
    bool is_test;
    int64_t tried_us;
    int64_t retry_us; /* 0 after a success. */
    int64_t rate_us;  /* Alerts are within the rate until this is a whole burst ahead. */

    /* Under the lock. */
    bool is_test_due;
    char problem[XP_DELIVERY_PROBLEM_SIZE];
    int64_t sent_us;
    int64_t lost;
} line_t;

struct xp_announcer_t {
    const char *host;
    xp_records_t *records;
    line_t lines[XP_MAX_RECEIVERS];
    int count;
    pthread_mutex_t lock;
    uint64_t next_test_ns;
};

xp_announcer_t *xp_announcer_create(const apr_array_header_t *receivers, const char *host,
                                    xp_records_t *records, apr_pool_t *pool)
{
    xp_announcer_t *announcer = apr_palloc(pool, sizeof *announcer);

    *announcer =
        (xp_announcer_t){.host = host, .records = records, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (int i = 0; receivers != NULL && i < receivers->nelts && i < XP_MAX_RECEIVERS; i++) {
        announcer->lines[announcer->count++] = (line_t){
            .receiver = XP_AT(receivers, i, xp_receiver_t),
            .number = i + 1,
            .sending = xp_json_keep(json_object(), pool),
        };
    }
    return announcer;
}

static const char *state_of(const json_t *incident)
{
    return xp_incident_is_open(incident) ? "open" : "end";
}

static const char *told_of(const json_t *incident, const line_t *line)
{
    return xp_json_string_at(xp_json_at(incident, "own.alerts"), line->receiver->key);
}

static void set_told(json_t *incident, const line_t *line, const char *state)
{
    if (strcmp(told_of(incident, line), state) != 0) {
        json_object_set_new(xp_json_at(incident, "own.alerts"), line->receiver->key,
                            json_string(state));
        xp_incident_mark_changed(incident);
    }
}

static void note_result(xp_announcer_t *announcer, line_t *line, const char *problem,
                        int64_t now_us)
{
    bool has_failed = problem[0] != '\0';

    if (has_failed && line->problem[0] == '\0') {
        xp_log(XP_LOG_ERROR, 0, "alerts do not reach receiver %d (%s): %s", line->number,
               xp_alert_format_name(line->receiver->format), problem);
    }
    line->tried_us = now_us;
    line->retry_us =
        has_failed ? xp_least(LAST_RETRY_US, xp_most(FIRST_RETRY_US, 2 * line->retry_us)) : 0;
    pthread_mutex_lock(&announcer->lock);
    apr_cpystrn(line->problem, problem, sizeof line->problem);
    line->sent_us = has_failed ? line->sent_us : now_us;
    line->is_test_due &= !line->is_test;
    pthread_mutex_unlock(&announcer->lock);
}

bool xp_announcer_collect(xp_announcer_t *announcer, json_t *incidents, int64_t now_us)
{
    bool is_busy = false;

    for (line_t *line = announcer->lines; line < announcer->lines + announcer->count; line++) {
        char problem[XP_DELIVERY_PROBLEM_SIZE];
        json_t *incident;
        size_t i;

        if (line->delivery == NULL || !xp_delivery_finish(problem, line->delivery)) {
            is_busy |= line->delivery != NULL;
            continue;
        }
        line->delivery = NULL;
        note_result(announcer, line, problem, now_us);
        if (problem[0] != '\0' || line->is_test) {
            continue;
        }
        line->rate_us = xp_most(line->rate_us, now_us) + ALERT_EVERY_US;
        json_array_foreach(incidents, i, incident) {
            const json_t *state = json_object_get(line->sending, xp_json_string_at(incident, "id"));

            if (state != NULL) {
                set_told(incident, line, json_string_value(state));
            }
        }
    }
    return is_busy;
}

static void start(xp_announcer_t *announcer, line_t *line, const json_t *incidents, int64_t now_us,
                  apr_pool_t *scratch)
{
    const json_t *incident;
    size_t i;

    json_object_clear(line->sending);
    json_array_foreach(incidents, i, incident) {
        json_object_set_new(line->sending, xp_json_string_at(incident, "id"),
                            json_string(state_of(incident)));
    }
    line->is_test = json_array_size(incidents) == 0;
    line->delivery =
        xp_delivery_start(line->receiver, xp_alert_write(line->receiver, incidents, announcer->host,
                                                         now_us, scratch));
    if (line->delivery == NULL) {
        note_result(announcer, line, "no thread could be started", now_us);
    }
}

static int64_t event_time(const json_t *incident)
{
    return xp_record_time(incident, xp_incident_is_open(incident) ? "own.opened" : "end");
}

static bool is_muted(const xp_announcer_t *announcer, const json_t **all, const json_t *incident,
                     int64_t now_us, apr_pool_t *scratch)
{
    *all = *all != NULL ? *all : xp_records_all(announcer->records, scratch);
    return xp_view_is_muted(*all, xp_json_string_at(incident, "key"), now_us);
}

/* Alertmanager must hear the rest of what it was told, muted or not. It has silences of its own. */
static json_t *find_due(xp_announcer_t *announcer, line_t *line, json_t *incidents, int64_t now_us,
                        apr_pool_t *scratch)
{
    bool is_alertmanager = line->receiver->format == XP_FORMAT_ALERTMANAGER;
    json_t *due = xp_json_keep(json_array(), scratch);
    const json_t *all = NULL;
    json_t *incident;
    size_t i;

    json_array_foreach(incidents, i, incident) {
        const char *told = told_of(incident, line);
        bool is_known = is_alertmanager && strcmp(told, "open") == 0;

        if (is_known && xp_incident_is_open(incident)) {
            if (xp_has_passed(RENEW_EVERY_US, line->sent_us, now_us)) {
                json_array_append(due, incident);
            }
        } else if (strcmp(told, state_of(incident)) == 0 || strcmp(told, "muted") == 0) {
            continue;
        } else if (!is_known && is_muted(announcer, &all, incident, now_us, scratch)) {
            set_told(incident, line, told[0] == '\0' ? "muted" : "end");
        } else if (xp_has_passed(XP_ALERT_PATIENCE_US, event_time(incident), now_us)) {
            set_told(incident, line, state_of(incident));
            pthread_mutex_lock(&announcer->lock);
            line->lost += line->problem[0] != '\0';
            pthread_mutex_unlock(&announcer->lock);
        } else {
            json_array_append(due, incident);
        }
    }
    return due;
}

static bool is_gathering(const json_t *due, bool has_backlog, int64_t now_us)
{
    bool is_fresh = has_backlog;
    bool is_overdue = false;

    for (size_t i = 0; i < json_array_size(due); i++) {
        int64_t time_us = event_time(json_array_get(due, i));

        is_fresh |= !xp_has_passed(GATHER_US, time_us, now_us);
        is_overdue |= xp_has_passed(MAX_GATHER_US, time_us, now_us);
    }
    return is_fresh && !is_overdue;
}

static void send_due(xp_announcer_t *announcer, line_t *line, json_t *incidents, bool has_backlog,
                     int64_t now_us, apr_pool_t *scratch)
{
    json_t *due = find_due(announcer, line, incidents, now_us, scratch);
    int64_t count = (int64_t)json_array_size(due);

    /* The clock may have been set back. */
    line->rate_us = xp_least(line->rate_us, now_us + BURST_ALERTS * ALERT_EVERY_US);

    int64_t allowed =
        BURST_ALERTS - (xp_most(line->rate_us - now_us, 0) + ALERT_EVERY_US - 1) / ALERT_EVERY_US;
    if (count == 0 || !xp_has_passed(line->retry_us, line->tried_us, now_us)) {
        return;
    }
    if (line->receiver->format == XP_FORMAT_ALERTMANAGER) {
        /* One renewal serves all open incidents, so each message must hold them all. */
        for (size_t i = 0; i < json_array_size(incidents); i++) {
            json_t *incident = json_array_get(incidents, i);

            if (xp_incident_is_open(incident) && strcmp(told_of(incident, line), "open") == 0 &&
                xp_record_find(due, xp_json_string_at(incident, "id")) == NULL) {
                json_array_append(due, incident);
            }
        }
        start(announcer, line, due, now_us, scratch);
    } else if (allowed > 0 && !is_gathering(due, has_backlog, now_us)) {
        bool is_summary = count > xp_least(allowed, MAX_SINGLE_ALERTS);

        start(announcer, line,
              is_summary ? due : xp_json_pack(scratch, "[O]", json_array_get(due, 0)), now_us,
              scratch);
    }
}

void xp_announcer_send(xp_announcer_t *announcer, json_t *incidents, bool has_backlog,
                       int64_t now_us, apr_pool_t *scratch)
{
    for (line_t *line = announcer->lines; line < announcer->lines + announcer->count; line++) {
        pthread_mutex_lock(&announcer->lock);
        bool is_test_due = line->is_test_due;
        pthread_mutex_unlock(&announcer->lock);

        if (line->delivery == NULL && is_test_due) {
            start(announcer, line, NULL, now_us, scratch);
        } else if (line->delivery == NULL) {
            send_due(announcer, line, incidents, has_backlog, now_us, scratch);
        }
    }
}

bool xp_announcer_test(xp_announcer_t *announcer)
{
    pthread_mutex_lock(&announcer->lock);
    bool is_allowed = xp_clock_now() >= announcer->next_test_ns;

    for (int i = 0; is_allowed && i < announcer->count; i++) {
        announcer->lines[i].is_test_due = true;
        announcer->next_test_ns = xp_clock_now() + TEST_EVERY_NS;
    }
    pthread_mutex_unlock(&announcer->lock);
    return is_allowed;
}

json_t *xp_announcer_status(xp_announcer_t *announcer)
{
    json_t *status = json_array();

    pthread_mutex_lock(&announcer->lock);
    for (int i = 0; i < announcer->count; i++) {
        const line_t *line = &announcer->lines[i];

        json_array_append_new(
            status, json_pack("{si ss so so sI sb}", "number", line->number, "format",
                              xp_alert_format_name(line->receiver->format), "problem",
                              xp_json_text_or_null(line->problem), "last_sent",
                              line->sent_us > 0 ? xp_json_seconds(line->sent_us) : json_null(),
                              "lost", (json_int_t)line->lost, "testing", line->is_test_due));
    }
    pthread_mutex_unlock(&announcer->lock);
    return status;
}
