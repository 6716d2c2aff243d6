/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/upkeep.h"

#include "engine/watch/deploys/verdict.h"

#define VERDICT_LIMIT_NS (20 * XP_NS_PER_SECOND)
#define LOOK_EVERY_US (10 * XP_MINUTE)

/* An incident's examples are from about its start. The one from before it goes a little late. */
static int64_t traces_expiry(const xp_upkeep_t *upkeep, const json_t *incident)
{
    return json_is_true(xp_json_at(incident, "own.has_no_traces"))
               ? INT64_MAX
               : xp_most(xp_record_time(incident, "start") + upkeep->source.config.max_age_us,
                         xp_record_time(incident, "end") > 0 ? 0 : INT64_MAX);
}

/* A verdict is made at these times after the deploy, until it is final. */
static int64_t next_verdict(const json_t *deploy)
{
    static const int64_t steps_us[] = {
        XP_MINUTE / 2,           2 * XP_MINUTE, 5 * XP_MINUTE,         15 * XP_MINUTE,
        XP_HOUR + 2 * XP_MINUTE, 6 * XP_HOUR,   XP_DAY + 2 * XP_MINUTE};
    int64_t time_us = xp_record_time(deploy, "time");

    for (size_t i = 0; i < sizeof steps_us / sizeof *steps_us; i++) {
        if (time_us + steps_us[i] > xp_record_time(deploy, "own.judged")) {
            return json_is_true(json_object_get(deploy, "is_final")) ? INT64_MAX
                                                                     : time_us + steps_us[i];
        }
    }
    return INT64_MAX;
}

/* A verdict on traces that have since expired is better than a new one without them. */
static void judge(xp_upkeep_t *upkeep, json_t *deploy, int64_t now_us, apr_pool_t *pool)
{
    static const char *const copied[] = {"verdict", "message", "judged", "of_site", "is_final"};
    xp_source_t source = upkeep->source;

    source.pool = pool;
    source.deadline_ns = xp_clock_now() + VERDICT_LIMIT_NS;

    const json_t *verdict = xp_verdict_make(
        &source, deploy,
        xp_view_list(xp_records_all(upkeep->records, pool), "deploy", now_us, pool), now_us);

    if (!json_is_true(json_object_get(verdict, "incomplete")) &&
        xp_json_number_at(verdict, "judged") >= xp_json_number_at(deploy, "judged") &&
        xp_records_put_details(upkeep->records, deploy, verdict, pool) == APR_SUCCESS) {
        for (size_t i = 0; i < sizeof copied / sizeof *copied; i++) {
            json_object_set(deploy, copied[i], json_object_get(verdict, copied[i]));
        }
    }
    json_object_set_new(deploy, "own", json_pack("{so}", "judged", xp_json_seconds(now_us)));
    xp_records_put(upkeep->records, deploy, now_us);
}

/* If the disk or the cluster fails, the next look tries again. */
static void drop_traces(xp_upkeep_t *upkeep, json_t *incident, int64_t now_us, apr_pool_t *pool)
{
    json_t *evidence;
    apr_status_t rv = xp_records_details(&evidence, upkeep->records, incident, pool);

    if (json_object_clear(json_object_get(evidence, "traces")) == 0) {
        rv = xp_records_put_details(upkeep->records, incident, evidence, pool);
    }
    if (rv == APR_SUCCESS || rv == APR_ENOENT || rv == APR_EINVAL) {
        json_object_set_new(json_object_get(incident, "own"), "has_no_traces", json_true());
        xp_records_put(upkeep->records, incident, now_us);
    }
}

void xp_upkeep_run(xp_upkeep_t *upkeep, int64_t now_us, apr_pool_t *scratch)
{
    uint64_t revision = xp_records_revision(upkeep->records);
    json_t *record;
    size_t i;

    if ((revision == upkeep->revision && now_us < upkeep->next_us &&
         !xp_has_passed(LOOK_EVERY_US, upkeep->looked_us, now_us)) ||
        !xp_budget_allows(&upkeep->budget)) {
        return;
    }
    upkeep->revision = revision;
    upkeep->looked_us = now_us;
    upkeep->next_us = INT64_MAX;

    const json_t *deploys = xp_records_own(upkeep->records, "deploy", scratch);
    json_array_foreach(deploys, i, record) {
        if (next_verdict(record) <= now_us) {
            judge(upkeep, record, now_us, scratch);
            return;
        }
        upkeep->next_us = xp_least(upkeep->next_us, next_verdict(record));
    }
    const json_t *incidents = xp_records_own(upkeep->records, "incident", scratch);
    json_array_foreach(incidents, i, record) {
        if (traces_expiry(upkeep, record) <= now_us) {
            drop_traces(upkeep, record, now_us, scratch);
            return;
        }
        upkeep->next_us = xp_least(upkeep->next_us, traces_expiry(upkeep, record));
    }
}
