/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/routes.h"

#include <apr_strings.h>

#include "mod_xprof/api/trace/trace_request.h"
#include "mod_xprof/api/trace/render.h"

#define HOUR ((int64_t)3600)
#define DAY (24 * HOUR)
#define WEEK (7 * DAY)

enum {
    DEFAULT_ROWS = 20,
    MAX_ROWS = 500,
    MAX_STEPS = 170,
    /* A component known only from samples needs more than a chance hit or two. */
    MIN_COMPONENT_SAMPLES = 3,
    MIN_COMPONENT_PER_MILLE = 5,
    PLAIN_COMPONENT_PER_MILLE = 200,
};

static json_t *render_stats(const xp_trace_request_t *trace_request, const xp_stats_t *stats,
                            const char *condition)
{
    const char *failures =
        condition != NULL
            ? apr_pstrcat(trace_request->pool, condition, *condition ? " AND " : "", "failed", NULL)
            : NULL;
    // clang-format off
    json_t *object = json_pack("{sI sI sI so so so so so so so so}",
        "count", (json_int_t)stats->count,
        "errors", (json_int_t)stats->errors,
        "streams", (json_int_t)stats->streams,
        "total_ms", xp_json_ms(stats->total_us),
        "mean_ms", xp_json_ms(xp_stats_mean(stats)),
        "p50_ms", xp_json_ms(xp_stats_percentile(stats, 50)),
        "p95_ms", xp_json_ms(xp_stats_percentile(stats, 95)),
        "p99_ms", xp_json_ms(xp_stats_percentile(stats, 99)),
        "max_ms", xp_json_ms(stats->max_us),
        "filter", xp_trace_request_narrow(trace_request, condition != NULL ? condition : ""),
        "errors_filter", xp_trace_request_narrow(trace_request, failures != NULL ? failures : "failed"));
    // clang-format on
    json_object_set_new(object, "max_memory",
                        stats->max_memory > 0 ? json_integer(stats->max_memory) : json_null());
    return xp_json_add_layers(object, stats->layer_us);
}

static json_t *render_endpoints(const xp_trace_request_t *trace_request,
                                const xp_aggregate_t *aggregate, int64_t limit)
{
    json_t *rows = json_array();

    for (int i = 0; i < aggregate->endpoints->nelts && i < limit; i++) {
        const xp_endpoint_sum_t *endpoint = XP_AT(aggregate->endpoints, i, xp_endpoint_sum_t);
        const char *condition =
            apr_pstrcat(trace_request->pool,
                        "endpoint = ", xp_filter_quote(endpoint->name, trace_request->pool), NULL);
        json_t *row = json_pack("{so so}", "endpoint", xp_json_text(endpoint->name), "example",
                                xp_json_trace_id(&endpoint->example.id));

        /* No filter can name the endpoints that were too many to list. */
        condition = strcmp(endpoint->name, XP_OTHER_ENDPOINTS) != 0 ? condition : NULL;
        json_object_update_new(row, render_stats(trace_request, &endpoint->stats, condition));
        json_array_append_new(rows, row);
    }
    return rows;
}

static bool is_worth_naming(const xp_group_t *group, int64_t total_us)
{
    int64_t per_mille = group->time_us / (total_us / 1000 + 1);

    return group->kind != XP_GROUP_COMPONENT || group->queries > 0 || group->errors > 0 ||
           group->remote_us > 0 || group->wait_us > 0 || group->cache_us > 0 ||
           per_mille >= PLAIN_COMPONENT_PER_MILLE ||
           (group->count >= MIN_COMPONENT_SAMPLES && per_mille >= MIN_COMPONENT_PER_MILLE);
}

static json_t *render_groups(const xp_trace_request_t *trace_request,
                             const apr_array_header_t *sums, int64_t total_us, int64_t limit)
{
    json_t *rows = json_array();

    for (int i = 0; i < sums->nelts && (int64_t)json_array_size(rows) < limit; i++) {
        const xp_group_sum_t *sum = XP_AT(sums, i, xp_group_sum_t);

        if (is_worth_naming(&sum->group, total_us)) {
            json_t *row = xp_json_group(&sum->group);

            json_object_set_new(row, "traces", json_integer(sum->traces));
            json_object_set_new(row, "example", xp_json_trace_id(&sum->example.id));
            json_object_set_new(
                row, "filter",
                xp_trace_request_narrow(trace_request,
                                        xp_group_condition(&sum->group, trace_request->pool)));
            json_array_append_new(rows, row);
        }
    }
    return rows;
}

static void append(json_t *series, const char *column, json_t *value)
{
    json_array_append_new(json_object_get(series, column), value);
}

/* A window without a start is drawn from its first request. */
static int64_t series_start(const xp_aggregate_t *aggregate, const xp_selection_t *window)
{
    if (window->after_us > 0) {
        return apr_time_sec(window->after_us);
    }
    int64_t start = apr_time_sec(window->before_us);

    for (int i = 0; i < aggregate->steps->nelts; i++) {
        int64_t time = XP_AT(aggregate->steps, i, xp_step_sum_t)->start;

        start = time < start ? time : start;
    }
    return start;
}

static json_t *render_series(const xp_aggregate_t *aggregate, const xp_selection_t *window)
{
    static const xp_stats_t none;
    int64_t step = aggregate->step;
    json_t *series = json_pack("{sI s[] s[] s[] s[] s[] s[]}", "step", (json_int_t)step, "time",
                               "count", "errors", "p50_ms", "p95_ms", "p99_ms");

    for (int64_t time = series_start(aggregate, window) / step * step;
         apr_time_from_sec(time) < window->before_us; time += step) {
        const xp_stats_t *found = xp_aggregate_step(aggregate, time);
        const xp_stats_t *stats = found != NULL ? found : &none;

        append(series, "time", json_integer(time));
        append(series, "count", json_integer(stats->count));
        append(series, "errors", json_integer(stats->errors));
        append(series, "p50_ms", found ? xp_json_ms(xp_stats_percentile(stats, 50)) : json_null());
        append(series, "p95_ms", found ? xp_json_ms(xp_stats_percentile(stats, 95)) : json_null());
        append(series, "p99_ms", found ? xp_json_ms(xp_stats_percentile(stats, 99)) : json_null());
    }
    return series;
}

/* Steps under a minute cannot use the rollups, so only short windows get them. */
static int64_t step_for(const xp_trace_request_t *trace_request)
{
    const xp_selection_t *window = &trace_request->selection;
    static const int64_t steps[] = {1, 5, 60, 300, 600, 1800, HOUR, 6 * HOUR, DAY};
    int64_t seconds = apr_time_sec(window->before_us - window->after_us);

    if (window->after_us == 0) {
        int64_t kept = apr_time_sec(trace_request->config.max_age_us);

        kept = kept > WEEK ? kept : WEEK;
        seconds = kept < seconds ? kept : seconds;
    }

    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (seconds <= steps[i] * MAX_STEPS) {
            return steps[i];
        }
    }
    return (seconds / DAY / MAX_STEPS + 1) * DAY;
}

static void bound_window(xp_selection_t *window, const xp_trace_request_t *trace_request)
{
    const char *after = xp_api_param(trace_request->request, "after");

    if (window->before_us == XP_NO_END_US) {
        window->before_us = apr_time_from_sec(apr_time_sec(trace_request->now_us) + 1);
        window->before_us =
            window->before_us > window->after_us ? window->before_us : window->after_us;
    }
    if (after == NULL || after[0] == '\0') {
        int64_t time = xp_clamp(apr_time_sec(window->before_us) - HOUR, INT64_MAX);

        window->after_us = apr_time_from_sec(time - time % XP_ROLLUP_STEP);
    }
}

static bool read_sort(bool *by_memory, xp_api_request_t *request)
{
    const char *sort = xp_api_param(request, "sort");

    *by_memory = sort != NULL && strcmp(sort, "memory") == 0;
    if (sort == NULL || *sort == '\0' || *by_memory || strcmp(sort, "time") == 0) {
        return true;
    }
    xp_reply_error(request, HTTP_BAD_REQUEST, "Bad sort. Give time or memory.");
    return false;
}

static xp_aggregate_t *read_aggregate(const xp_trace_request_t *trace_request, int64_t step)
{
    const int64_t minute_us = apr_time_from_sec(XP_ROLLUP_STEP);
    xp_aggregate_t *aggregate = xp_aggregate_create(step, trace_request->pool);
    xp_selection_t selection = trace_request->selection;
    bool by_memory;

    if (!read_sort(&by_memory, trace_request->request)) {
        return NULL;
    }
    aggregate->renames = trace_request->renames;

    /* Nothing begins after now, so take in all of this minute, whose rollup then serves. */
    if (selection.before_us > trace_request->now_us &&
        selection.before_us < trace_request->now_us + minute_us) {
        selection.before_us += (minute_us - selection.before_us % minute_us) % minute_us;
    }

    if (!xp_trace_request_check(trace_request, trace_request->store->aggregate(
                                                   aggregate, trace_request->reader, &selection))) {
        return NULL;
    }
    aggregate->incomplete |= xp_trace_request_has_gap(trace_request, &selection);
    xp_aggregate_rank(aggregate);
    if (by_memory) {
        xp_aggregate_rank_by_memory(aggregate);
    }
    return aggregate;
}

int xp_api_overview(xp_api_request_t *request)
{
    int64_t limit = DEFAULT_ROWS;
    xp_trace_request_t trace_request;

    if (!xp_api_integer(&limit, request, "limit", 1, MAX_ROWS) ||
        !xp_trace_request_open(&trace_request, request)) {
        return OK;
    }
    bound_window(&trace_request.selection, &trace_request);

    const xp_aggregate_t *aggregate = read_aggregate(&trace_request, step_for(&trace_request));
    if (aggregate == NULL) {
        return OK;
    }
    xp_stats_t totals = xp_aggregate_totals(aggregate);
    json_t *reply =
        json_pack("{so sb sb so so so}", "range", xp_trace_request_range(&trace_request), "sampled",
                  aggregate->sampled, "incomplete", aggregate->incomplete, "totals",
                  render_stats(&trace_request, &totals, ""), "series",
                  render_series(aggregate, &trace_request.selection), "endpoints",
                  render_endpoints(&trace_request, aggregate, limit));

    for (const xp_group_list_t *list = xp_group_lists; list->name != NULL; list++) {
        json_object_set_new(
            reply, list->name,
            render_groups(&trace_request, aggregate->groups[list->kind], totals.total_us, limit));
    }
    return xp_trace_request_reply(&trace_request, reply);
}

int xp_api_endpoints(xp_api_request_t *request)
{
    int64_t limit = MAX_ROWS;
    xp_trace_request_t trace_request;
    const xp_aggregate_t *aggregate;

    if (!xp_api_integer(&limit, request, "limit", 1, MAX_ROWS) ||
        !xp_trace_request_open(&trace_request, request) ||
        (aggregate = read_aggregate(&trace_request, DAY)) == NULL) {
        return OK;
    }
    return xp_trace_request_reply(
        &trace_request,
        json_pack("{so so sb sb}", "endpoints", render_endpoints(&trace_request, aggregate, limit),
                  "range", xp_trace_request_range(&trace_request), "sampled", aggregate->sampled,
                  "incomplete", aggregate->incomplete));
}
