/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/explain/reason.h"

#include <math.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/trace/analysis/attribution.h"
#include "engine/trace/totals/differences.h"
#include "engine/trace/totals/merge.h"
#include "engine/watch/explain/words.h"
#include "engine/watch/periods.h"

#define MAX_TRACES 1000
#define MAX_DIFFERENCES 10

/* A function is the cause only if it accounts for this much of the change. */
#define MIN_EXPLAINED 0.2

/* With this many times the queries, they are new rather than slower. */
#define MORE_QUERIES 1.25

xp_reason_t xp_reason_unknown(apr_pool_t *pool)
{
    return (xp_reason_t){.cause = json_null(),
                         .clause = "",
                         .endpoint = "",
                         .examples = xp_json_keep(json_array(), pool),
                         .differences = xp_json_keep(json_array(), pool)};
}

static void add_example(xp_reason_t *reason, const xp_trace_id_t *id)
{
    char text[XP_TRACE_ID_TEXT_SIZE];

    xp_trace_id_format(text, id);
    for (size_t i = 0; i < json_array_size(reason->examples); i++) {
        if (strcmp(json_string_value(json_array_get(reason->examples, i)), text) == 0) {
            return;
        }
    }
    if (json_array_size(reason->examples) < XP_MAX_EXAMPLES) {
        json_array_append_new(reason->examples, json_string(text));
    }
}

static void set_cause(xp_reason_t *reason, const xp_code_location_t *location, apr_pool_t *pool)
{
    const char *file = location->stable_file[0] != '\0' ? location->stable_file : location->file;

    if (location->function[0] != '\0' || file[0] != '\0') {
        reason->cause = xp_json_keep(xp_json_add_location(json_object(), location), pool);
        reason->code_key = xp_hash_text(location->function, xp_hash_text(file, 0));
    }
}

/* A change in time. */

static double per_request(int64_t amount, const xp_period_t *period)
{
    return (double)amount / (double)xp_most(period->total.timed.count, 1);
}

/* @param sign 1 for a slowdown, and -1 for the opposite */
static xp_layer_t most_changed_layer(const xp_reason_t *reason, double sign)
{
    xp_layer_t most = XP_LAYER_PHP;
    double most_us = -INFINITY;

    for (xp_layer_t layer = 0; layer < XP_LAYER_COUNT; layer++) {
        double change_us =
            sign * (per_request(reason->after->total.timed.layer_us[layer], reason->after) -
                    per_request(reason->before->total.timed.layer_us[layer], reason->before));

        if (change_us > most_us) {
            most = layer;
            most_us = change_us;
        }
    }
    return most;
}

static const char *most_changed_host(const xp_period_t *faster, const xp_period_t *slower)
{
    const apr_array_header_t *hosts = slower->sums->groups[XP_GROUP_REMOTE];
    const char *most = "another server";
    double most_us = 0;

    for (int i = 0; i < hosts->nelts; i++) {
        const xp_group_t *host = &XP_AT(hosts, i, xp_group_sum_t)->group;
        double change_us = per_request(host->time_us, slower) -
                           per_request(xp_period_group(faster, host).group.time_us, faster);

        if (change_us > most_us) {
            most = host->name;
            most_us = change_us;
        }
    }
    return most;
}

/* Also notes the dependency. @return what the time is spent on, such as "new queries" */
static const char *name_layer(xp_reason_t *reason, bool is_slower, apr_pool_t *pool)
{
    const xp_period_t *faster = is_slower ? reason->before : reason->after;
    const xp_period_t *slower = is_slower ? reason->after : reason->before;
    const char *name;

    switch (most_changed_layer(reason, is_slower ? 1 : -1)) {
    case XP_LAYER_DB:
        if (per_request(slower->total.queries, slower) >
            MORE_QUERIES * per_request(faster->total.queries, faster)) {
            return is_slower ? "new queries" : "fewer queries";
        }
        name = is_slower ? "slower queries" : "faster queries";
        break;
    case XP_LAYER_REMOTE:
        name = apr_pstrcat(pool, "calls to ",
                           xp_words_brief(most_changed_host(faster, slower), pool), NULL);
        break;
    case XP_LAYER_CACHE:
        name = "calls to the cache";
        break;
    case XP_LAYER_HTTPD:
        name = "time outside PHP";
        break;
    case XP_LAYER_WAIT:
        return "waiting";
    default:
        reason->is_in_php = true;
        return "time";
    }
    reason->dependency_key = xp_hash_text(name, 0);
    return name;
}

/* @return the largest change that has the direction of the whole, or NULL */
static const xp_difference_t *list_differences(xp_reason_t *reason, bool is_slower,
                                               apr_pool_t *pool)
{
    xp_profile_t *compared = xp_merge_create(pool);
    const xp_difference_t *largest = NULL;

    xp_merge_profile(compared, reason->profiles[1], XP_PROFILE_MAX_NODES, pool);
    xp_profile_compare(compared, reason->profiles[0], pool);

    const apr_array_header_t *differences = xp_differences_find(compared, pool);
    for (int i = 0; i < differences->nelts && i < MAX_DIFFERENCES; i++) {
        const xp_difference_t *difference = XP_AT(differences, i, xp_difference_t);

        json_array_append_new(reason->differences, xp_json_difference(difference));
        if (largest == NULL && (difference->after_us > difference->before_us) == is_slower) {
            largest = difference;
        }
    }
    return largest;
}

xp_reason_t xp_reason_of_time(const xp_source_t *source, xp_scope_t before, xp_scope_t after)
{
    apr_pool_t *pool = source->pool;
    xp_reason_t reason = xp_reason_unknown(pool);

    reason.after = xp_period_read(source, after, MAX_TRACES, XP_GROUPS_OF_ALL);
    reason.before = xp_period_read(source, before, MAX_TRACES, XP_GROUPS_OF_ALL);
    if (reason.before->total.timed_traces == 0 || reason.after->total.timed_traces == 0) {
        return xp_reason_unknown(pool);
    }
    add_example(&reason, &xp_period_run(reason.after, 50, pool)->id);
    add_example(&reason, &xp_period_run(reason.after, 100, pool)->id);
    add_example(&reason, &xp_period_run(reason.before, 50, pool)->id);
    reason.profiles[0] = xp_period_profile(reason.before, source);
    reason.profiles[1] = xp_period_profile(reason.after, source);

    int64_t change_us = xp_stats_percentile(&reason.after->total.timed, 50) -
                        xp_stats_percentile(&reason.before->total.timed, 50);
    const xp_difference_t *largest = list_differences(&reason, change_us > 0, pool);
    const char *layer = name_layer(&reason, change_us > 0, pool);
    int64_t explained_us = largest != NULL ? llabs(largest->after_us - largest->before_us) : 0;

    if (largest == NULL || (double)explained_us < MIN_EXPLAINED * (double)llabs(change_us)) {
        reason.clause = apr_psprintf(pool, "most of that is %s%s, but no one function stands out",
                                     layer, reason.is_in_php ? " in PHP" : "");
        return reason;
    }
    set_cause(&reason, &largest->cause, pool);
    reason.explained_us = explained_us;

    /* The functions' times are means, which may change by more than the median does. */
    reason.clause = apr_psprintf(
        pool, "%s of that is %s %s %s",
        explained_us < llabs(change_us) ? xp_words_duration(explained_us, pool) : "all", layer,
        strstr(layer, "queries") || strstr(layer, "calls") ? "from" : "in",
        xp_words_place(reason.cause, pool));
    return reason;
}

/* Errors and failures. */

static const char *main_endpoint(const xp_period_t *period)
{
    for (int i = 0; i < period->tallies->nelts; i++) {
        const xp_tally_t *tally = APR_ARRAY_IDX(period->tallies, i, xp_tally_t *);

        if (tally->traces * 10 >= period->total.traces * 9) {
            return tally->endpoint;
        }
    }
    return "";
}

/* An error's message may quote a visitor's value. Its fingerprint does not. */
xp_reason_t xp_reason_of_group(const xp_period_t *period, const xp_group_sum_t *sum,
                               apr_pool_t *pool)
{
    const xp_group_t *group = &sum->group;
    xp_reason_t reason = xp_reason_unknown(pool);

    reason.after = period;
    reason.endpoint = main_endpoint(period);
    add_example(&reason, &sum->example.id);
    set_cause(&reason, &group->location, pool);
    reason.clause = apr_pstrcat(
        pool,
        group->kind == XP_GROUP_ERROR     ? apr_pstrcat(pool, group->type, ": ", NULL)
        : group->kind == XP_GROUP_FINDING ? ""
        : group->kind == XP_GROUP_REMOTE  ? "a failed call to "
                                          : "a failure of ",
        xp_words_brief(group->kind == XP_GROUP_FINDING ? group->type : group->name, pool),
        json_is_object(reason.cause) ? " in " : "", xp_words_place(reason.cause, pool), NULL);
    if (group->kind == XP_GROUP_REMOTE) {
        reason.dependency_key = xp_hash_text(group->name, 0);
    }
    return reason;
}

/* The share of the period's requests in which the group was an error. */
static double error_share(const xp_period_t *period, const xp_group_sum_t *sum)
{
    return (double)xp_least(sum->group.errors, sum->traces) /
           (double)xp_most(period->total.requests, 1);
}

static const xp_group_sum_t *most_telling_error(const xp_period_t *failed, const xp_period_t *other)
{
    static const xp_group_kind_t kinds[] = {XP_GROUP_ERROR, XP_GROUP_REMOTE, XP_GROUP_STATEMENT,
                                            XP_GROUP_CALL};
    const xp_group_sum_t *best = NULL;
    double best_score = MIN_EXPLAINED;

    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++) {
        const apr_array_header_t *sums = failed->sums->groups[kinds[k]];

        for (int i = 0; i < sums->nelts; i++) {
            const xp_group_sum_t *sum = XP_AT(sums, i, xp_group_sum_t);

            if (error_share(failed, sum) <= MIN_EXPLAINED) {
                continue;
            }
            xp_group_sum_t usual = xp_period_group(other, &sum->group);

            /* What ended the script says more than the warnings that led up to it. */
            double score =
                (error_share(failed, sum) - error_share(other, &usual)) *
                (strstr(sum->group.type, "ERROR") || strstr(sum->group.type, "PARSE") ? 1.5 : 1);
            if (score > best_score) {
                best = sum;
                best_score = score;
            }
        }
    }
    return best;
}

xp_reason_t xp_reason_of_failures(const xp_source_t *source, xp_scope_t other, xp_scope_t during)
{
    apr_pool_t *pool = source->pool;

    during.filter = apr_pstrcat(pool, during.filter, " AND failed", NULL);

    const xp_period_t *failed = xp_period_read(source, during, MAX_TRACES, XP_GROUPS_OF_ALL);
    const xp_group_sum_t *error =
        most_telling_error(failed, xp_period_read(source, other, MAX_TRACES, XP_GROUPS_OF_ALL));
    xp_reason_t reason =
        error != NULL ? xp_reason_of_group(failed, error, pool) : xp_reason_unknown(pool);

    for (int i = 0; i < failed->runs->nelts && i < XP_MAX_EXAMPLES; i++) {
        add_example(&reason, &XP_AT(failed->runs, i, xp_run_entry_t)->id);
    }
    if (error == NULL && failed->runs->nelts > 0) {
        int64_t status = XP_AT(failed->runs, 0, xp_run_entry_t)->status;

        reason.endpoint = main_endpoint(failed);
        reason.clause = status >= 500 ? apr_psprintf(pool, "status %d", (int)status) : "";
        reason.dependency_key = status >= 500 ? (uint64_t)status : 0;
    }
    return reason;
}

json_t *xp_json_comparison(xp_scope_t before, xp_scope_t after)
{
    return json_pack("{so ss so so so so}", "filter", xp_json_text(after.filter), "origin",
                     xp_origin_name(after.origin), "after", xp_json_seconds(after.after_us),
                     "before", xp_json_seconds(after.before_us), "base_after",
                     xp_json_seconds(xp_most(before.after_us, 0)), "base_before",
                     xp_json_seconds(xp_most(before.before_us, 0)));
}
