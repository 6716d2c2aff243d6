/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/round.h"

#include <apr_strings.h>

#define INQUIRY_LIMIT_NS (5 * XP_NS_PER_SECOND)

/* Saturation makes everything slow. What is still slow this long after it has its own cause. */
#define AFTER_SATURATION_US (90 * XP_SECOND)

const char *xp_signal_key_text(const xp_signal_t *signal, apr_pool_t *pool)
{
    return apr_psprintf(pool, "%016" APR_UINT64_T_HEX_FMT, signal->key);
}

bool xp_incident_is_kind(const json_t *incident, xp_signal_kind_t kind)
{
    return xp_record_has(incident, "kind", xp_signal_name(kind));
}

bool xp_incident_has_signal(const json_t *incident, const char *key)
{
    return json_is_number(json_object_get(xp_json_at(incident, "own.signals"), key));
}

bool xp_incident_has_endpoint(const json_t *incident, const json_t *endpoint)
{
    const json_t *endpoints = json_object_get(incident, "endpoints");

    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        if (json_equal(json_array_get(endpoints, i), endpoint)) {
            return true;
        }
    }
    return false;
}

void xp_round_read(xp_round_t *round)
{
    if (round->known == NULL) {
        const json_t *all = xp_records_all(round->incidents->records, round->pool);

        round->known = xp_view_list(all, "incident", round->inquiry.now_us, round->pool);
        round->deploys = xp_view_list(all, "deploy", round->inquiry.now_us, round->pool);
    }
}

void xp_round_fetch(xp_round_t *round)
{
    if (!round->has_fetched) {
        xp_records_fetch(round->incidents->records, round->pool);
        round->has_fetched = true;
        round->known = NULL;
    }
    xp_round_read(round);
}

xp_history_t xp_round_history(const xp_round_t *round)
{
    return (xp_history_t){round->deploys, round->incidents->saturated_us, round->inquiry.now_us};
}

bool xp_round_is_later_deploy(const xp_round_t *round, const json_t *incident, const json_t *deploy)
{
    const json_t *blamed = xp_record_find(round->deploys, xp_json_string_at(incident, "deploy"));

    return xp_record_time(deploy, "time") > xp_record_time(blamed, "time");
}

void xp_round_begin_reading(xp_round_t *round, apr_pool_t *pool)
{
    round->has_failed = false;
    round->inquiry.source.has_failed = &round->has_failed;
    round->inquiry.source.pool = pool;
    round->inquiry.source.deadline_ns = xp_clock_now() + INQUIRY_LIMIT_NS;
}

bool xp_round_has_time(const xp_round_t *round)
{
    return xp_clock_now() <= round->limit_ns && xp_budget_allows(&round->incidents->budget);
}

bool xp_round_must_wait(const xp_round_t *round, const xp_signal_t *signal, const char *key)
{
    bool follows_saturation =
        signal->origin == XP_ORIGIN_HTTP &&
        (signal->kind == XP_SIGNAL_SLOWER || signal->kind == XP_SIGNAL_FAILING) &&
        !xp_has_passed(AFTER_SATURATION_US, round->incidents->saturated_us, round->inquiry.now_us);

    return follows_saturation || json_object_get(round->incidents->deferred, key) != NULL;
}
