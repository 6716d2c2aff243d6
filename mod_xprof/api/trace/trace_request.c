/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/trace_request.h"

#include <apr_strings.h>

#include "engine/base/units.h"
#include "engine/time/human_time.h"
#include "engine/services/endpoints.h"
#include "engine/services/gaps.h"
#include "engine/services/recording.h"
#include "engine/services/stores.h"
#include "mod_xprof/api/trace/render.h"
#include "mod_xprof/api/watch/kept.h"
#include "mod_xprof/tracing.h"

#define TIME_LIMIT_NS (5 * XP_NS_PER_SECOND)
#define CHECK_WAIT apr_time_from_msec(500)

/* An id that claims to be from before 2020 was not made by mod_xprof. */
#define EARLIEST_ID_US apr_time_from_sec(1577836800)

static bool refuse(xp_api_request_t *request, const char *parameter, const xp_problem_t *problem)
{
    const char *message = apr_psprintf(request->pool, "Bad %s. %s", parameter, problem->message);

    xp_reply_json(request, HTTP_BAD_REQUEST,
                  json_pack("{so ss sI}", "message", xp_json_text(message), "parameter", parameter,
                            "column", (json_int_t)problem->column));
    return false;
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " \t\r\n")] == '\0';
}

static bool read_time(int64_t *time_us, const xp_trace_request_t *trace_request, const char *name,
                      const xp_zone_t *zone, int64_t unbounded_us)
{
    const char *text = xp_api_param(trace_request->request, name);
    xp_problem_t problem;

    if (text == NULL) {
        return true;
    }
    if (is_blank(text)) {
        *time_us = unbounded_us;
    } else if (!xp_human_time_parse(time_us, &problem, text, trace_request->now_us, zone)) {
        return refuse(trace_request->request, name, &problem);
    }
    *time_us = xp_clamp(*time_us, XP_NO_END_US);
    return true;
}

static bool names_origin(const xp_filter_t *filter)
{
    for (; filter != NULL; filter = filter->next) {
        if (filter->kind == XP_FILTER_TERM ? strcmp(filter->key->name, "origin") == 0
                                           : names_origin(filter->children)) {
            return true;
        }
    }
    return false;
}

/* Without the parameter, a filter that names the origin decides alone: `origin = job` finds jobs.
 */
static bool read_origin(xp_selection_t *selection, xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "origin");
    xp_problem_t problem;

    if (text == NULL || is_blank(text)) {
        selection->origin = names_origin(selection->filter) ? XP_ANY_ORIGIN : XP_ORIGIN_HTTP;
        return true;
    }
    for (int64_t origin = XP_ANY_ORIGIN; origin < XP_ORIGIN_COUNT; origin++) {
        if (strcmp(text, origin == XP_ANY_ORIGIN ? "all" : xp_origin_name(origin)) == 0) {
            selection->origin = origin;
            return true;
        }
    }
    xp_problem_set(&problem, 1, "Give http, job or all.");
    return refuse(request, "origin", &problem);
}

bool xp_trace_request_select(xp_selection_t *selection, const xp_trace_request_t *trace_request,
                             const char *prefix)
{
    xp_api_request_t *request = trace_request->request;
    const char *filter_name = apr_pstrcat(request->pool, prefix, "filter", NULL);
    const char *after_name = apr_pstrcat(request->pool, prefix, "after", NULL);
    const char *before_name = apr_pstrcat(request->pool, prefix, "before", NULL);
    const char *filter = xp_api_param(request, filter_name);
    const char *zone_name = xp_api_param(request, "tz");
    const xp_zone_t *zone;
    xp_problem_t problem;

    if (filter != NULL && !xp_filter_parse(&selection->filter, &problem, filter,
                                           xp_request_secrets(request->r)->rules, request->pool)) {
        return refuse(request, filter_name, &problem);
    }
    if (filter != NULL) {
        selection->filter =
            xp_filter_with_renames(selection->filter, trace_request->renames, request->pool);
    }
    if (!xp_zone_load(&zone, &problem, zone_name != NULL ? zone_name : "", request->pool)) {
        return refuse(request, "tz", &problem);
    }
    if (!read_origin(selection, request) ||
        !read_time(&selection->after_us, trace_request, after_name, zone, 0) ||
        !read_time(&selection->before_us, trace_request, before_name, zone, XP_NO_END_US)) {
        return false;
    }
    if (selection->after_us > selection->before_us) {
        xp_problem_set(&problem, 1, "It is later than %s, so no trace could match. Swap the two.",
                       before_name);
        return refuse(request, after_name, &problem);
    }
    return true;
}

bool xp_trace_request_limit_to_site(xp_selection_t *selection, xp_api_request_t *request)
{
    const char *site = xp_api_param(request, "vhost");
    const xp_filter_t *term;
    xp_problem_t problem;

    if (site == NULL || is_blank(site)) {
        return true;
    }
    const char *text =
        apr_pstrcat(request->pool, "vhost = ", xp_filter_quote(site, request->pool), NULL);
    if (!xp_filter_parse(&term, &problem, text, xp_request_secrets(request->r)->rules,
                         request->pool)) {
        return refuse(request, "vhost", &problem);
    }
    selection->filter = xp_filter_and(term, selection->filter, request->pool);
    return true;
}

static bool read_time_limit(uint64_t *limit_ns, xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "time_limit");
    xp_problem_t problem;

    *limit_ns = TIME_LIMIT_NS;
    if (text == NULL || (xp_parse_duration(limit_ns, text) && *limit_ns <= TIME_LIMIT_NS)) {
        return true;
    }
    xp_problem_set(&problem, 1, "Give a time of at most 5s, such as 500ms.");
    return refuse(request, "time_limit", &problem);
}

/* A reader sees one snapshot of the store. This takes a new one. */
static apr_status_t open_reader(xp_trace_request_t *trace_request)
{
    apr_pool_clear(trace_request->pool);
    return trace_request->store->open_reader(&trace_request->reader, &trace_request->config,
                                             trace_request->deadline_ns, trace_request->pool);
}

apr_status_t xp_trace_request_reopen(xp_trace_request_t *trace_request, uint64_t limit_ns)
{
    trace_request->deadline_ns = xp_clock_now() + limit_ns;
    return open_reader(trace_request);
}

bool xp_trace_request_open(xp_trace_request_t *trace_request, xp_api_request_t *request)
{
    uint64_t limit_ns;

    *trace_request = (xp_trace_request_t){
        .request = request,
        .selection = {.before_us = XP_NO_END_US},
        .now_us = xp_clock_wall_us(),
        .renames = xp_endpoints_read_renames(request->server->settings->state_dir, request->pool),
    };
    if (!xp_trace_request_select(&trace_request->selection, trace_request, "") ||
        !read_time_limit(&limit_ns, request)) {
        return false;
    }
    trace_request->filter_text =
        trace_request->selection.filter != NULL ? xp_api_param(request, "filter") : "";
    trace_request->filter = trace_request->selection.filter;
    if (!xp_trace_request_limit_to_site(&trace_request->selection, request)) {
        return false;
    }
    trace_request->store = xp_store_choose(&trace_request->config, request->server->settings,
                                           request->server->cluster);
    trace_request->config.sites = request->sites ? request->sites->filter : NULL;
    apr_pool_create(&trace_request->pool, request->pool);
    (void)xp_decoder_take_damaged(); /* left by an earlier request that ran out of time */
    return xp_trace_request_check(trace_request, xp_trace_request_reopen(trace_request, limit_ns));
}

bool xp_trace_request_check(const xp_trace_request_t *trace_request, apr_status_t rv)
{
    xp_api_request_t *request = trace_request->request;
    uint64_t damaged = xp_decoder_take_damaged();
    xp_bytes_t ignored;

    /* A read that is cut short by the time limit, or by a failure, can make a sound blob look bad.
     */
    if (rv == APR_SUCCESS || rv == APR_EINVAL) {
        xp_count(request->server->segment, XP_COUNTER_DAMAGED_RECORDS, damaged);
    }
    if (rv == APR_SUCCESS) {
        return true;
    }
    if (rv == APR_TIMEUP) {
        xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                       "This took longer than its time limit. Choose a shorter window, or narrow "
                       "the filter by URL, address, status or duration.");
    } else if (rv == APR_EINVAL) {
        (void)xp_collector_call(&ignored, "store.check", (xp_bytes_t){"", 0}, CHECK_WAIT,
                                request->pool);
        xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                       "Part of the store of traces is damaged. The collector checks it, and if "
                       "need be sets it aside and begins a new one; try again in a moment.");
    } else if (rv == APR_EAGAIN) {
        apr_table_setn(request->r->headers_out, "Retry-After", "1");
        xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                       "The store of traces is busy, or is being upgraded. Try again in a moment.");
    } else if (rv == APR_ENOTIMPL) {
        xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                       "A later release of mod_xprof wrote the store of traces. Install that "
                       "release, or move traces.db out of the state directory.");
    } else {
        xp_reply_failure(request, rv, "reading traces");
    }
    return false;
}

static bool has_thinned(const xp_trace_request_t *trace_request, int64_t time_us)
{
    xp_reach_t reach[XP_CLASS_COUNT];
    bool is_known = trace_request->store->reach != NULL &&
                    trace_request->store->reach(reach, trace_request->reader) == APR_SUCCESS;

    for (int i = 0; is_known && i < XP_CLASS_COUNT; i++) {
        if (reach[i].thinned_us >= time_us) {
            return true;
        }
    }
    return false;
}

/* The reply depends on the id's time alone, so it does not tell that another site has the trace. */
static void reply_missing(const xp_trace_request_t *trace_request, const xp_trace_id_t *id)
{
    int64_t start_us = apr_time_from_sec(xp_trace_id_time(id));
    bool is_dated = start_us >= EARLIEST_ID_US && start_us <= trace_request->now_us;
    const char *message = "No such trace. Its request may not have ended yet. Otherwise it was not "
                          "traced, or its trace was dropped or erased.";

    if (is_dated && start_us < trace_request->now_us - trace_request->config.max_age_us) {
        message = "This trace has expired: it is older than the age in XProfRetention.";
    } else if (is_dated && has_thinned(trace_request, start_us)) {
        message = "This trace is not stored. The store was full, so traces of that time were "
                  "thinned, and those that remain stand for the rest. To keep more, raise the "
                  "size in XProfRetention.";
    }
    xp_reply_json(trace_request->request, HTTP_NOT_FOUND,
                  json_pack("{ss so*}", "message", message, "start",
                            is_dated ? json_integer(apr_time_sec(start_us)) : NULL));
}

bool xp_trace_request_load(xp_trace_t **trace, xp_trace_request_t *trace_request)
{
    xp_trace_id_t id;

    if (!xp_trace_id_parse(&id, xp_api_param(trace_request->request, "id"))) {
        xp_reply_error(trace_request->request, HTTP_BAD_REQUEST,
                       "A trace id is 32 hexadecimal digits.");
        return false;
    }
    apr_status_t rv = trace_request->store->load(trace, trace_request->reader, &id);

    /* Whoever has a fresh id from a header, a log or a capture need not wait for the batch. */
    if (rv == APR_ENOENT &&
        xp_collector_call(NULL, XP_RECORD_FLUSH_COMMAND, (xp_bytes_t){"", 0},
                          apr_time_from_msec(500), trace_request->request->pool) == APR_SUCCESS &&
        (rv = open_reader(trace_request)) == APR_SUCCESS) {
        rv = trace_request->store->load(trace, trace_request->reader, &id);
    }
    if (rv == APR_ENOENT && (*trace = xp_kept_trace(trace_request, &id)) != NULL) {
        return true;
    }
    if (rv == APR_ENOENT) {
        reply_missing(trace_request, &id);
        return false;
    }
    return xp_trace_request_check(trace_request, rv);
}

int xp_trace_request_reply(xp_trace_request_t *trace_request, json_t *reply)
{
    const xp_filter_t *term = xp_filter_widened_term(trace_request->selection.filter);

    if (term != NULL) {
        json_object_set_new(
            reply, "widened",
            xp_json_text(apr_psprintf(trace_request->pool,
                                      "Traces hold this value only as %s, so the search for %s%s "
                                      "cannot tell it from others that were redacted.",
                                      xp_filter_quote(term->widened_to, trace_request->pool),
                                      term->key->name, term->suffix)));
    }
    apr_pool_destroy(trace_request->pool);
    return xp_reply_json(trace_request->request, HTTP_OK, reply);
}

bool xp_trace_request_has_gap(const xp_trace_request_t *trace_request, const xp_selection_t *window)
{
    const apr_array_header_t *gaps =
        xp_gaps_read(trace_request->request->server->segment, trace_request->config.state_dir,
                     trace_request->pool);
    int64_t oldest_us = trace_request->now_us - trace_request->config.max_age_us;

    for (int i = 0; i < gaps->nelts; i++) {
        const xp_gap_t *gap = XP_AT(gaps, i, xp_gap_t);

        if (gap->start_us < window->before_us && gap->end_us >= window->after_us &&
            gap->end_us >= oldest_us) {
            return true;
        }
    }
    return false;
}

json_t *xp_trace_request_summary(const xp_trace_request_t *trace_request,
                                 const xp_summary_t *summary)
{
    const char *name = apr_hash_get(trace_request->renames, summary->endpoint, APR_HASH_KEY_STRING);
    xp_summary_t renamed = *summary;

    renamed.endpoint = name != NULL ? name : summary->endpoint;
    return xp_json_summary(&renamed);
}

json_t *xp_trace_request_range(const xp_trace_request_t *trace_request)
{
    const xp_selection_t *selection = &trace_request->selection;

    return json_pack(
        "{so so}", "after",
        selection->after_us > 0 ? xp_json_seconds(selection->after_us) : json_null(), "before",
        selection->before_us < XP_NO_END_US ? xp_json_seconds(selection->before_us) : json_null());
}

json_t *xp_trace_request_narrow(const xp_trace_request_t *trace_request, const char *condition)
{
    const xp_filter_t *filter = trace_request->filter;

    if (filter == NULL || condition[0] == '\0') {
        return xp_json_text(filter == NULL ? condition : trace_request->filter_text);
    }
    bool is_alternative = filter->kind == XP_FILTER_OR;
    return xp_json_text(apr_pstrcat(trace_request->pool, is_alternative ? "(" : "",
                                    trace_request->filter_text, is_alternative ? ") AND " : " AND ",
                                    condition, NULL));
}
