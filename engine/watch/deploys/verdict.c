/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/deploys/verdict.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/watch/explain/reason.h"
#include "engine/watch/explain/words.h"
#include "engine/watch/records/view.h"

/* An hour on each side keeps the daily cycle out. Where that has few traces, a whole day does. */
#define BUSY_TRACES 500
#define MAX_TRACES 10000

/* A POST and a switched directory this near in time are one deploy, told twice. */
#define SAME_DEPLOY_US (2 * XP_MINUTE)

/* An endpoint is judged with this many traces on each side. */
#define MIN_TRACES 10

#define MIN_FAILED_TRACES 3

/* An error or a finding is new, or gone, if chance would so rarely put it all on one side. */
#define MAX_CHANCE 0.01

#define MAX_CHANGES 50
#define MAX_EXPLAINED 10

/* The worse ones first, and in the order of how much they matter. */
typedef enum {
    FAILING,
    SLOWER,
    NEW_ERROR,
    NEW_FINDING,
    RECOVERED,
    FASTER,
    VANISHED_ERROR,
    VANISHED_FINDING,
    KIND_COUNT
} kind_t;

static const struct {
    const char *name;
    const char *one;
    const char *many;
} KINDS[KIND_COUNT] = {
    {"failing", "failing", "failing"},
    {"slower", "slower", "slower"},
    {"new-error", "new error", "new errors"},
    {"new-finding", "new finding", "new findings"},
    {"recovered", "no longer failing", "no longer failing"},
    {"faster", "faster", "faster"},
    {"vanished-error", "error gone", "errors gone"},
    {"vanished-finding", "finding gone", "findings gone"},
};

typedef struct {
    kind_t kind;
    double size; /* To rank it among those of its kind. */
    double before;
    double after;
    const xp_period_t *periods[2];
    const xp_tally_t *tally;
    const xp_group_sum_t *group; /* Or NULL. */
} change_t;

typedef struct {
    const xp_source_t *source;
    apr_array_header_t *changes; /* change_t */
    int64_t judged;
    int64_t unjudged;
    int64_t requests[2];
    bool is_final;
    bool is_incomplete;
} verdict_t;

static void compare_time(verdict_t *verdict, change_t change, const xp_tally_t *before)
{
    const xp_tally_t *after = change.tally;

    if (before->timed_traces < MIN_TRACES || after->timed_traces < MIN_TRACES) {
        return;
    }
    change.before = (double)xp_stats_percentile(&before->timed, 50);
    change.after = (double)xp_stats_percentile(&after->timed, 50);
    change.kind = change.after > change.before ? SLOWER : FASTER;
    change.size = fabs(change.after - change.before) * (double)after->timed.count;
    if (xp_tally_trend(before, after) != 0) {
        APR_ARRAY_PUSH(verdict->changes, change_t) = change;
    }
}

static void compare_failures(verdict_t *verdict, change_t change, const xp_tally_t *before)
{
    const xp_tally_t *after = change.tally;
    double both = ((double)before->failures + (double)after->failures) /
                  ((double)before->requests + (double)after->requests);
    double error =
        sqrt(both * (1 - both) * (1 / (double)before->traces + 1 / (double)after->traces));

    change.before = (double)before->failures / (double)before->requests;
    change.after = (double)after->failures / (double)after->requests;
    change.kind = change.after > change.before ? FAILING : RECOVERED;
    change.size = fabs(change.after - change.before) * (double)after->requests;
    if ((change.kind == FAILING ? after : before)->failed_traces >= MIN_FAILED_TRACES &&
        fabs(change.after - change.before) > XP_MIN_Z * error) {
        APR_ARRAY_PUSH(verdict->changes, change_t) = change;
    }
}

static void compare_endpoints(verdict_t *verdict, const xp_period_t *const periods[2])
{
    for (int i = 0; i < periods[1]->tallies->nelts; i++) {
        change_t change = {.periods = {periods[0], periods[1]},
                           .tally = APR_ARRAY_IDX(periods[1]->tallies, i, xp_tally_t *)};
        const xp_tally_t *before = xp_period_tally(periods[0], change.tally);

        if (before == NULL || before->traces < MIN_TRACES || change.tally->traces < MIN_TRACES) {
            verdict->unjudged++;
            continue;
        }
        verdict->judged++;
        compare_time(verdict, change, before);
        compare_failures(verdict, change, before);
    }
}

static const xp_tally_t *tally_of_example(const xp_period_t *period, const xp_group_sum_t *sum)
{
    for (int i = 0; i < period->runs->nelts; i++) {
        const xp_run_entry_t *run = XP_AT(period->runs, i, xp_run_entry_t);

        if (memcmp(&run->id, &sum->example.id, sizeof run->id) == 0) {
            return run->tally;
        }
    }
    return NULL;
}

/* A group is missing from the other side only if its endpoint was visited there. */
static void find_one_sided(verdict_t *verdict, const xp_period_t *const periods[2], kind_t kind)
{
    bool is_new = kind == NEW_ERROR || kind == NEW_FINDING;
    bool is_error = kind == NEW_ERROR || kind == VANISHED_ERROR;
    const xp_period_t *with = periods[is_new];
    const xp_period_t *without = periods[!is_new];
    const apr_array_header_t *sums =
        with->sums->groups[is_error ? XP_GROUP_ERROR : XP_GROUP_FINDING];

    for (int i = 0; i < sums->nelts && i < XP_AGGREGATE_MAX_STORED; i++) {
        const xp_group_sum_t *sum = XP_AT(sums, i, xp_group_sum_t);
        const xp_tally_t *tally = tally_of_example(with, sum);
        const xp_tally_t *other = tally != NULL ? xp_period_tally(without, tally) : NULL;

        if (other == NULL || xp_period_group(without, &sum->group).traces > 0) {
            continue;
        }
        double share = (double)tally->traces / (double)(tally->traces + other->traces);
        double traces =
            fmin((double)sum->traces / (double)tally->requests, 1) * (double)tally->traces;

        if (pow(share, traces) < MAX_CHANCE) {
            APR_ARRAY_PUSH(verdict->changes, change_t) =
                (change_t){kind,
                           (double)(is_error ? sum->traces : sum->group.time_us),
                           is_new ? 0 : (double)sum->traces,
                           is_new ? (double)sum->traces : 0,
                           {periods[0], periods[1]},
                           tally,
                           sum};
        }
    }
}

/* @param bounds from the deploy before, the deploy itself, and the deploy after */
static void compare(verdict_t *verdict, const char *filter, int64_t origin, const int64_t bounds[3],
                    int64_t now_us)
{
    const xp_period_t *periods[2];
    int64_t span_us = XP_HOUR;

    for (;; span_us = XP_DAY) {
        xp_scope_t before = {filter, origin, xp_most(bounds[0], bounds[1] - span_us), bounds[1]};

        periods[0] = xp_period_read(verdict->source, before, MAX_TRACES, XP_GROUPS_OF_TROUBLE);
        if (periods[0]->total.traces >= BUSY_TRACES || span_us == XP_DAY) {
            break;
        }
    }
    int64_t end_us = xp_least(bounds[2], bounds[1] + span_us);
    xp_scope_t after = {filter, origin, bounds[1], xp_most(bounds[1], xp_least(end_us, now_us))};

    periods[1] = xp_period_read(verdict->source, after, MAX_TRACES, XP_GROUPS_OF_TROUBLE);
    verdict->is_final &= end_us + XP_MINUTE < now_us;
    for (int side = 0; side < 2; side++) {
        verdict->is_incomplete |= periods[side]->is_incomplete;
        xp_accumulate(&verdict->requests[side], periods[side]->total.requests);
        xp_aggregate_rank(periods[side]->sums);
    }
    compare_endpoints(verdict, periods);
    find_one_sided(verdict, periods, NEW_ERROR);
    find_one_sided(verdict, periods, VANISHED_ERROR);
    find_one_sided(verdict, periods, NEW_FINDING);
    find_one_sided(verdict, periods, VANISHED_FINDING);
}

static xp_reason_t reason_of(const change_t *change, const xp_scope_t scopes[2],
                             const xp_source_t *source)
{
    switch (change->kind) {
    case FAILING:
        return xp_reason_of_failures(source, scopes[0], scopes[1]);
    case RECOVERED:
        return xp_reason_of_failures(source, scopes[1], scopes[0]);
    default:
        return xp_reason_of_time(source, scopes[0], scopes[1]);
    }
}

static const char *message_of(const change_t *change, const xp_reason_t *reason, apr_pool_t *pool)
{
    const char *endpoint = xp_words_brief(change->tally->endpoint, pool);
    bool has_clause = reason->clause[0] != '\0';

    if (change->group != NULL) {
        return apr_psprintf(pool, "%s: %s.", change->after > 0 ? "New" : "Gone", reason->clause);
    }
    if (change->kind == SLOWER || change->kind == FASTER) {
        return apr_psprintf(pool, "%s went from %s to %s%s%s.", endpoint,
                            xp_words_duration((int64_t)change->before, pool),
                            xp_words_duration((int64_t)change->after, pool), has_clause ? "; " : "",
                            reason->clause);
    }
    return apr_psprintf(pool, "The failures of %s went from %s to %s%s%s.", endpoint,
                        xp_words_share(change->before, pool), xp_words_share(change->after, pool),
                        has_clause ? ", with " : "", reason->clause);
}

static json_t *change_json(const change_t *change, const xp_source_t *source, int *explained)
{
    apr_pool_t *pool = source->pool;
    const xp_tally_t *tally = change->tally;
    xp_scope_t scopes[2] = {change->periods[0]->scope, change->periods[1]->scope};
    bool is_time = change->kind == SLOWER || change->kind == FASTER;

    scopes[0].filter = scopes[1].filter =
        change->group != NULL ? apr_pstrcat(pool, xp_filter_of(tally->vhost, "", pool), " AND ",
                                            xp_group_condition(&change->group->group, pool), NULL)
                              : xp_filter_of(tally->vhost, tally->endpoint, pool);

    xp_reason_t reason = change->group != NULL
                             ? xp_reason_of_group(change->periods[1], change->group, pool)
                         : (*explained)++ < MAX_EXPLAINED ? reason_of(change, scopes, source)
                                                          : xp_reason_unknown(pool);

    // clang-format off
    return json_pack("{ss so so so so sO so sO? so}",
        "kind", KINDS[change->kind].name,
        "endpoint", xp_json_text(tally->endpoint),
        "vhost", xp_json_text_or_null(tally->vhost),
        "before", is_time ? xp_json_ms((int64_t)change->before) : json_real(change->before),
        "after", is_time ? xp_json_ms((int64_t)change->after) : json_real(change->after),
        "cause", reason.cause,
        "message", xp_json_text(message_of(change, &reason, pool)),
        "example", json_array_get(reason.examples, 0),
        "comparison", xp_json_comparison(scopes[0], scopes[1]));
    // clang-format on
}

static json_t *summarize(const verdict_t *verdict, apr_pool_t *pool)
{
    apr_array_header_t *parts = apr_array_make(pool, KIND_COUNT, sizeof(const char *));
    int64_t counts[KIND_COUNT] = {0};
    const char *word = "unchanged";

    for (int i = 0; i < verdict->changes->nelts; i++) {
        counts[XP_AT(verdict->changes, i, change_t)->kind]++;
    }
    for (kind_t kind = 0; kind < KIND_COUNT; kind++) {
        if (counts[kind] > 0) {
            word = parts->nelts > 0 ? word : kind < RECOVERED ? "worse" : "better";
            const char *part = apr_pstrcat(
                pool, parts->nelts > 0 ? " " : "",
                xp_words_count(counts[kind], KINDS[kind].one, KINDS[kind].many, pool), NULL);

            APR_ARRAY_PUSH(parts, const char *) = part;
        }
    }
    const char *message = apr_pstrcat(pool, apr_array_pstrcat(pool, parts, ','), ".", NULL);

    if (parts->nelts == 0 && verdict->judged > 0) {
        message = apr_psprintf(pool, "No clear change in %s.",
                               xp_words_count(verdict->judged, "endpoint", "endpoints", pool));
    } else if (parts->nelts == 0) {
        word = "too-little-traffic";
        message = apr_psprintf(pool,
                               "Too little traffic to judge. An endpoint needs %d traces before "
                               "the deploy, and %d after it.",
                               MIN_TRACES, MIN_TRACES);
    }
    return xp_json_pack(pool, "{ss ss sI sI sI sI}", "verdict", word, "message", message, "judged",
                        (json_int_t)verdict->judged, "unjudged", (json_int_t)verdict->unjudged,
                        "base_requests", (json_int_t)verdict->requests[0], "requests",
                        (json_int_t)verdict->requests[1]);
}

static void find_bounds(int64_t bounds[3], const json_t *deploy, const json_t *deploys)
{
    const char *vhost = xp_json_string_at(deploy, "vhost");
    const json_t *other;
    size_t i;

    bounds[0] = 0;
    bounds[1] = xp_record_time(deploy, "time");
    bounds[2] = XP_NO_END_US;
    json_array_foreach(deploys, i, other) {
        int64_t time_us = xp_record_time(other, "time");
        bool is_same = llabs(time_us - bounds[1]) < SAME_DEPLOY_US &&
                       !xp_record_has(other, "source", xp_json_string_at(deploy, "source"));

        if (!is_same &&
            (xp_record_has(other, "vhost", vhost) || xp_record_has(other, "vhost", ""))) {
            bounds[0] = time_us < bounds[1] ? xp_most(bounds[0], time_us) : bounds[0];
            bounds[2] = time_us > bounds[1] ? xp_least(bounds[2], time_us) : bounds[2];
        }
    }
}

static int most_important_first(const void *left, const void *right)
{
    const change_t *a = left;
    const change_t *b = right;

    return a->kind != b->kind ? (a->kind > b->kind ? 1 : -1)
                              : (a->size < b->size) - (a->size > b->size);
}

json_t *xp_verdict_make(const xp_source_t *source, const json_t *deploy, const json_t *deploys,
                        int64_t now_us)
{
    apr_pool_t *pool = source->pool;
    const char *vhost = xp_json_string_at(deploy, "vhost");
    const char *filter = vhost[0] != '\0' ? xp_filter_of(vhost, "", pool) : "";
    verdict_t verdict = {source, apr_array_make(pool, 16, sizeof(change_t)), .is_final = true};
    json_t *changes = json_array();
    int explained = 0;
    int64_t bounds[3];

    find_bounds(bounds, deploy, deploys);
    compare(&verdict, filter, XP_ORIGIN_HTTP, bounds, now_us);
    compare(&verdict, filter, XP_ORIGIN_JOB, bounds, now_us);

    json_t *of_site = summarize(&verdict, pool);
    if (vhost[0] != '\0') {
        compare(&verdict, xp_filter_of("", "", pool), XP_ORIGIN_JOB, bounds, now_us);
    }
    qsort(verdict.changes->elts, (size_t)verdict.changes->nelts, sizeof(change_t),
          most_important_first);
    for (int i = 0; i < verdict.changes->nelts && i < MAX_CHANGES; i++) {
        json_array_append_new(changes,
                              change_json(XP_AT(verdict.changes, i, change_t), source, &explained));
    }
    json_t *result = summarize(&verdict, pool);

    json_object_update_new(result, json_pack("{so sO sb sb}", "changes", changes, "of_site",
                                             of_site, "is_final", verdict.is_final, "incomplete",
                                             verdict.is_incomplete));
    return result;
}
