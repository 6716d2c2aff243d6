/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/records/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/trace/trace.h"

/* A deploy may take this long to reach all servers of a fleet. */
#define ROLLOUT_US XP_HOUR

json_t *xp_record_find(const json_t *records, const char *id)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (xp_record_has(json_array_get(records, i), "id", id)) {
            return json_array_get(records, i);
        }
    }
    return NULL;
}

bool xp_record_has(const json_t *record, const char *path, const char *value)
{
    return strcmp(xp_json_string_at(record, path), value) == 0;
}

int64_t xp_record_time(const json_t *record, const char *path)
{
    double time_us = json_number_value(xp_json_at(record, path)) * XP_SECOND;

    return llround(fmax(0, fmin(time_us, (double)XP_TRACE_MAX_START_US)));
}

json_t *xp_json_key(uint64_t key)
{
    return json_sprintf("%016" PRIx64, key);
}

json_t *xp_json_text_or_null(const char *text)
{
    return xp_json_text(text[0] != '\0' ? text : NULL);
}

bool xp_view_is_muted(const json_t *records, const char *key, int64_t now_us)
{
    const json_t *latest = NULL;
    const json_t *record;
    size_t i;

    json_array_foreach(records, i, record) {
        if (xp_record_has(record, "type", "mute") && xp_record_has(record, "key", key) &&
            xp_record_time(record, "updated") >= xp_record_time(latest, "updated")) {
            latest = record;
        }
    }
    return json_is_true(json_object_get(latest, "muted")) &&
           xp_record_time(latest, "expires") > now_us;
}

static int64_t time_of(const json_t *record)
{
    return xp_record_time(record, json_object_get(record, "start") != NULL ? "start" : "time");
}

static int oldest_first(const void *left, const void *right)
{
    const json_t *a = *(const json_t *const *)left;
    const json_t *b = *(const json_t *const *)right;

    return time_of(a) != time_of(b)
               ? (time_of(a) > time_of(b) ? 1 : -1)
               : strcmp(xp_json_string_at(a, "id"), xp_json_string_at(b, "id"));
}

static bool have_same(const json_t *a, const json_t *b, const char *member)
{
    return xp_record_has(a, member, xp_json_string_at(b, member));
}

/* @param earlier newest first */
static bool is_known_deploy(const json_t *deploy, const json_t *earlier)
{
    const json_t *other;
    size_t i;

    json_array_foreach(earlier, i, other) {
        if (time_of(deploy) - time_of(other) > ROLLOUT_US) {
            break;
        }
        if (have_same(deploy, other, "vhost") && have_same(deploy, other, "source")) {
            return have_same(deploy, other, "name") && !have_same(deploy, other, "server");
        }
    }
    return false;
}

bool xp_view_is_erased(const json_t *records, const char *id)
{
    const json_t *record;
    size_t i;

    json_array_foreach(records, i, record) {
        if (xp_record_has(record, "of", id)) {
            return true;
        }
    }
    return false;
}

static void complete_incident(json_t *incident, const json_t *remarks, int64_t now_us)
{
    json_object_set_new(
        incident, "muted",
        json_boolean(xp_view_is_muted(remarks, xp_json_string_at(incident, "key"), now_us)));
    if (xp_record_time(incident, "end") == 0 &&
        now_us - xp_record_time(incident, "updated") > XP_ABANDONED_AFTER_US) {
        json_object_set(incident, "end", json_object_get(incident, "updated"));
    }
}

json_t *xp_view_list(const json_t *records, const char *type, int64_t now_us, apr_pool_t *pool)
{
    apr_array_header_t *chosen = apr_array_make(pool, 16, sizeof(json_t *));
    json_t *remarks = xp_json_keep(json_array(), pool);
    json_t *list = xp_json_keep(json_array(), pool);
    bool are_deploys = strcmp(type, "deploy") == 0;
    json_t *record;
    size_t i;

    json_array_foreach(records, i, record) {
        if (xp_record_has(record, "type", type) && xp_record_time(record, "expires") > now_us) {
            APR_ARRAY_PUSH(chosen, json_t *) = record;
        } else if (xp_record_has(record, "type", "mute") ||
                   xp_record_has(record, "type", "erasure")) {
            json_array_append(remarks, record);
        }
    }
    qsort(chosen->elts, (size_t)chosen->nelts, sizeof(json_t *), oldest_first);
    for (int j = 0; j < chosen->nelts; j++) {
        record = APR_ARRAY_IDX(chosen, j, json_t *);
        if (are_deploys ? is_known_deploy(record, list)
                        : xp_view_is_erased(remarks, xp_json_string_at(record, "id"))) {
            continue;
        }
        json_t *copy = json_copy(record);

        if (!are_deploys) {
            complete_incident(copy, remarks, now_us);
        }
        json_array_insert_new(list, 0, copy);
    }
    return list;
}

json_t *xp_view_public(const json_t *record)
{
    static const char *const hidden[] = {"type",      "own",     "server",     "updated",
                                         "expires",   "key",     "code_key",   "dependency_key",
                                         "is_in_php", "of_site", "incomplete", "judged"};
    json_t *shown = json_copy((json_t *)record);

    for (size_t i = 0; i < sizeof hidden / sizeof *hidden; i++) {
        json_object_del(shown, hidden[i]);
    }
    return shown;
}
