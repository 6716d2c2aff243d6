/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/incidents/inquiry.h"

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/watch/explain/words.h"
#include "engine/watch/incidents/evidence.h"
#include "engine/watch/incidents/workers.h"
#include "engine/watch/records/view.h"

#define MAX_TRACES 1000

typedef struct {
    const xp_inquiry_t *inquiry;
    const xp_signal_t *signal;
    apr_pool_t *pool;
    const json_t *deploy; /* Or NULL. */
    const char *after_deploy;
    const char *subject; /* The endpoint, or the site. */
    xp_scope_t before;
    xp_scope_t during;

    /* What is found. */
    xp_reason_t reason;
    double figures[2];
    json_t *workers;
} case_t;

static case_t open_case(const xp_inquiry_t *inquiry, const xp_signal_t *signal,
                        const xp_onset_t *onset)
{
    apr_pool_t *pool = inquiry->source.pool;
    const json_t *deploy = onset->deploy;

    return (case_t){
        .inquiry = inquiry,
        .signal = signal,
        .pool = pool,
        .deploy = deploy,
        .after_deploy = xp_words_after_deploy(deploy, pool),
        .subject = signal->endpoint[0] != '\0'       ? xp_words_brief(signal->endpoint, pool)
                   : signal->origin == XP_ORIGIN_JOB ? "jobs"
                                                     : signal->vhost,
        .before = onset->before,
        .during = onset->during,
        .reason = xp_reason_unknown(pool),
        .figures = {signal->before, signal->after},
    };
}

static const char *explain_slower(case_t *found)
{
    const xp_reason_t *reason = &found->reason;

    found->reason = xp_reason_of_time(&found->inquiry->source, found->before, found->during);
    if (reason->after != NULL) {
        found->before = reason->before->scope;
        found->figures[0] = (double)xp_stats_percentile(&reason->before->total.timed, 50);
        found->figures[1] = (double)xp_stats_percentile(&reason->after->total.timed, 50);
    }
    return apr_psprintf(found->pool, "%s went from %s to %s%s%s%s.", found->subject,
                        xp_words_duration((int64_t)found->figures[0], found->pool),
                        xp_words_duration((int64_t)found->figures[1], found->pool),
                        found->after_deploy, reason->clause[0] != '\0' ? "; " : "", reason->clause);
}

static const char *explain_failing(case_t *found)
{
    const xp_reason_t *reason = &found->reason;

    found->during.after_us = found->signal->since_us;
    found->reason = xp_reason_of_failures(&found->inquiry->source, found->before, found->during);
    found->during.filter = apr_pstrcat(found->pool, found->during.filter, " AND failed", NULL);
    return apr_psprintf(found->pool, "The failures of %s went from %s to %s%s%s%s.", found->subject,
                        xp_words_share(found->figures[0], found->pool),
                        xp_words_share(found->figures[1], found->pool), found->after_deploy,
                        reason->clause[0] != '\0' ? ", with " : "", reason->clause);
}

static const char *explain_new_error(case_t *found)
{
    xp_group_t error = xp_group_make(XP_GROUP_ERROR, "", "");
    apr_pool_t *pool = found->pool;

    error.id = found->signal->error_id;
    found->during.after_us = found->signal->since_us;
    found->during.filter =
        apr_pstrcat(pool, found->during.filter, " AND ", xp_group_condition(&error, pool), NULL);

    const xp_period_t *period =
        xp_period_read(&found->inquiry->source, found->during, MAX_TRACES, XP_GROUPS_OF_TROUBLE);
    const apr_array_header_t *errors = period->sums->groups[XP_GROUP_ERROR];

    for (int i = 0; i < errors->nelts; i++) {
        if (XP_AT(errors, i, xp_group_sum_t)->group.id == error.id) {
            found->reason = xp_reason_of_group(period, XP_AT(errors, i, xp_group_sum_t), pool);
            found->figures[1] = (double)period->total.requests;
        }
    }
    return apr_psprintf(pool, "A new error is spreading in %s%s%s%s.", found->subject,
                        found->after_deploy, found->reason.clause[0] != '\0' ? ": " : "",
                        found->reason.clause);
}

/* @return NULL if it has run after all */
static const char *explain_missed(case_t *found)
{
    const xp_signal_t *signal = found->signal;
    int64_t period_us = (int64_t)signal->before;
    int64_t last_us = signal->since_us - period_us;
    char id[XP_TRACE_ID_TEXT_SIZE];

    found->during.after_us = found->before.after_us;

    const xp_period_t *runs =
        xp_period_read(&found->inquiry->source, found->during, 1, XP_GROUPS_OF_TROUBLE);
    if (runs->runs->nelts > 0) {
        xp_trace_id_format(id, &XP_AT(runs->runs, 0, xp_run_entry_t)->id);
        json_array_append_new(found->reason.examples, json_string(id));
        if (runs->scope.after_us > last_us + period_us / 2 &&
            runs->scope.after_us > found->inquiry->now_us - 2 * period_us) {
            return NULL;
        }
        last_us = runs->scope.after_us;
    }
    found->figures[1] = (double)(found->inquiry->now_us - last_us);
    return apr_psprintf(
        found->pool, "%s has stopped running%s. It ran every %s, and last began at %s.",
        found->subject, found->after_deploy, xp_words_duration(period_us, found->pool),
        xp_words_clock(last_us, found->pool));
}

static const char *explain_saturated(case_t *found)
{
    found->workers = xp_workers_describe(&found->reason, found->inquiry->list_inflight(found->pool),
                                         found->inquiry->segment, found->pool);
    found->during =
        (xp_scope_t){"", XP_ORIGIN_HTTP, found->signal->since_us, found->during.before_us};
    return found->deploy == NULL ? found->reason.clause
                                 : apr_psprintf(found->pool, "%s It began%s.", found->reason.clause,
                                                found->after_deploy);
}

static json_t *figure_json(const case_t *found, int side)
{
    switch (found->signal->kind) {
    case XP_SIGNAL_SLOWER:
    case XP_SIGNAL_JOB_MISSED:
        return xp_json_ms((int64_t)found->figures[side]);
    case XP_SIGNAL_SATURATED:
        return json_null();
    default:
        return json_real(found->figures[side]);
    }
}

static json_t *key_or_null(uint64_t key)
{
    return key != 0 ? xp_json_key(key) : json_null();
}

/* The same trouble gets the same key on each server of a fleet, and whenever it comes back. */
static uint64_t key_of(const case_t *found)
{
    const xp_reason_t *reason = &found->reason;
    uint64_t cause = reason->dependency_key != 0 ? reason->dependency_key
                     : reason->code_key != 0     ? reason->code_key
                                                 : found->signal->key;

    return xp_hash_text(found->signal->vhost, cause + found->signal->kind);
}

json_t *xp_inquire(json_t **evidence, const xp_inquiry_t *inquiry, const xp_signal_t *signal,
                   const xp_onset_t *onset)
{
    static const char *(*const explain[XP_SIGNAL_KIND_COUNT])(case_t *) = {
        [XP_SIGNAL_SATURATED] = explain_saturated, [XP_SIGNAL_FAILING] = explain_failing,
        [XP_SIGNAL_NEW_ERROR] = explain_new_error, [XP_SIGNAL_SLOWER] = explain_slower,
        [XP_SIGNAL_JOB_MISSED] = explain_missed,
    };
    case_t found = open_case(inquiry, signal, onset);
    const char *message = explain[signal->kind](&found);
    const xp_reason_t *reason = &found.reason;
    const char *endpoint = signal->endpoint[0] != '\0' ? signal->endpoint : reason->endpoint;

    if (message == NULL) {
        return NULL;
    }
    *evidence = xp_evidence_make(reason, found.workers, found.pool);

    // clang-format off
    return xp_json_pack(found.pool,
        "{ss ss so s[] so so sn sb so sO sO? sO sO? so so so so so so sb s{s{} s{} s{} s[oo]}}",
        "type", "incident",
        "kind", xp_signal_name(signal->kind),
        "endpoint", xp_json_text_or_null(endpoint),
        "endpoints",
        "vhost", xp_json_text_or_null(signal->vhost),
        "start", xp_json_seconds(onset->since_us),
        "end",
        "accepted", false,
        "message", xp_json_text(message),
        "cause", reason->cause,
        "example", json_array_get(reason->examples, 0),
        "examples", reason->examples,
        "deploy", json_object_get(found.deploy, "id"),
        "before", figure_json(&found, 0),
        "after", figure_json(&found, 1),
        "comparison", xp_json_comparison(found.before, found.during),
        "key", xp_json_key(key_of(&found)),
        "code_key", key_or_null(reason->code_key),
        "dependency_key", key_or_null(reason->dependency_key),
        "is_in_php", reason->is_in_php,
        "own", "signals", "alerts", "steps",
        "blamed", xp_json_seconds(onset->blamed_us[0]), xp_json_seconds(onset->blamed_us[1]));
    // clang-format on
}
