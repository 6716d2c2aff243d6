/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/trace_request.h"

#include <apr_strings.h>

#include "engine/base/units.h"
#include "engine/time/human_time.h"
#include "engine/services/recording.h"
#include "engine/services/stores.h"
#include "mod_xprof/api/trace/render.h"

#define TIME_LIMIT_NS (5 * XP_NS_PER_SECOND)
#define CHECK_WAIT apr_time_from_msec(500)

static bool refuse(xp_call_t *call, const char *parameter, const xp_problem_t *problem)
{
    const char *message = apr_psprintf(call->pool, "Bad %s. %s", parameter, problem->message);

    xp_reply_json(call, HTTP_BAD_REQUEST,
                  json_pack("{so ss sI}", "message", xp_json_text(message), "parameter", parameter,
                            "column", (json_int_t)problem->column));
    return false;
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " \t\r\n")] == '\0';
}

static bool read_time(int64_t *time_us, const xp_inquiry_t *inquiry, const char *name,
                      const xp_zone_t *zone, int64_t unbounded_us)
{
    const char *text = xp_call_param(inquiry->call, name);
    xp_problem_t problem;

    if (text == NULL) {
        return true;
    }
    if (is_blank(text)) {
        *time_us = unbounded_us;
    } else if (!xp_human_time_parse(time_us, &problem, text, inquiry->now_us, zone)) {
        return refuse(inquiry->call, name, &problem);
    }
    *time_us = xp_clamp(*time_us, XP_NO_END_US);
    return true;
}

bool xp_inquiry_select(xp_selection_t *selection, const xp_inquiry_t *inquiry, const char *prefix)
{
    xp_call_t *call = inquiry->call;
    const char *filter_name = apr_pstrcat(call->pool, prefix, "filter", NULL);
    const char *after_name = apr_pstrcat(call->pool, prefix, "after", NULL);
    const char *before_name = apr_pstrcat(call->pool, prefix, "before", NULL);
    const char *filter = xp_call_param(call, filter_name);
    const char *zone_name = xp_call_param(call, "tz");
    const xp_zone_t *zone;
    xp_problem_t problem;

    if (filter != NULL && !xp_filter_parse(&selection->filter, &problem, filter, call->pool)) {
        return refuse(call, filter_name, &problem);
    }
    if (!xp_zone_load(&zone, &problem, zone_name != NULL ? zone_name : "", call->pool)) {
        return refuse(call, "tz", &problem);
    }
    if (!read_time(&selection->after_us, inquiry, after_name, zone, 0) ||
        !read_time(&selection->before_us, inquiry, before_name, zone, XP_NO_END_US)) {
        return false;
    }
    if (selection->after_us > selection->before_us) {
        xp_problem_set(&problem, 1, "It is later than %s, so no trace could match. Swap the two.",
                       before_name);
        return refuse(call, after_name, &problem);
    }
    return true;
}

static bool read_time_limit(uint64_t *limit_ns, xp_call_t *call)
{
    const char *text = xp_call_param(call, "time_limit");
    xp_problem_t problem;

    *limit_ns = TIME_LIMIT_NS;
    if (text == NULL || (xp_parse_duration(limit_ns, text) && *limit_ns <= TIME_LIMIT_NS)) {
        return true;
    }
    xp_problem_set(&problem, 1, "Give a time of at most 5s, such as 500ms.");
    return refuse(call, "time_limit", &problem);
}

/* A reader sees one snapshot of the store. This takes a new one. */
static apr_status_t open_reader(xp_inquiry_t *inquiry)
{
    apr_pool_clear(inquiry->pool);
    return inquiry->store->open_reader(&inquiry->reader, &inquiry->config, inquiry->deadline_ns,
                                       inquiry->pool);
}

bool xp_inquiry_open(xp_inquiry_t *inquiry, xp_call_t *call)
{
    uint64_t limit_ns;

    *inquiry = (xp_inquiry_t){
        .call = call,
        .selection = {.before_us = XP_NO_END_US},
        .now_us = xp_clock_wall_us(),
    };
    if (!xp_inquiry_select(&inquiry->selection, inquiry, "") || !read_time_limit(&limit_ns, call)) {
        return false;
    }
    inquiry->filter_text = inquiry->selection.filter != NULL ? xp_call_param(call, "filter") : "";
    inquiry->store =
        xp_store_choose(&inquiry->config, call->server->settings, call->server->cluster);
    inquiry->deadline_ns = xp_clock_now() + limit_ns;
    apr_pool_create(&inquiry->pool, call->pool);
    return xp_inquiry_check(inquiry, open_reader(inquiry));
}

bool xp_inquiry_check(const xp_inquiry_t *inquiry, apr_status_t rv)
{
    xp_call_t *call = inquiry->call;
    xp_bytes_t ignored;

    if (rv == APR_SUCCESS) {
        return true;
    }
    if (rv == APR_TIMEUP) {
        xp_reply_error(call, HTTP_SERVICE_UNAVAILABLE,
                       "This took longer than its time limit. Choose a shorter window, or narrow "
                       "the filter by URL, address, status or duration.");
    } else if (rv == APR_BADARG) {
        xp_reply_error(call, HTTP_BAD_REQUEST, "Bad cursor. Pass the last reply's next unchanged.");
    } else if (rv == APR_EINVAL) {
        (void)xp_collector_call(&ignored, "store.check", (xp_bytes_t){"", 0}, CHECK_WAIT,
                                call->pool);
        xp_reply_error(call, HTTP_SERVICE_UNAVAILABLE,
                       "Part of the store of traces is damaged. The collector checks it, and if "
                       "need be sets it aside and begins a new one; try again in a moment.");
    } else if (rv == APR_ENOTIMPL) {
        xp_reply_error(call, HTTP_SERVICE_UNAVAILABLE,
                       "A later release of mod_xprof wrote the store of traces. Install that "
                       "release, or move traces.db out of the state directory.");
    } else {
        xp_reply_failure(call, rv, "reading traces");
    }
    return false;
}

bool xp_inquiry_load(xp_trace_t **trace, xp_inquiry_t *inquiry)
{
    xp_trace_id_t id;

    if (!xp_trace_id_parse(&id, xp_call_param(inquiry->call, "id"))) {
        xp_reply_error(inquiry->call, HTTP_BAD_REQUEST, "A trace id is 32 hexadecimal digits.");
        return false;
    }
    apr_status_t rv = inquiry->store->load(trace, inquiry->reader, &id);

    /* Whoever has a fresh id from a header, a log or a capture need not wait for the batch. */
    if (rv == APR_ENOENT &&
        xp_collector_call(NULL, XP_RECORD_FLUSH_COMMAND, (xp_bytes_t){"", 0},
                          apr_time_from_msec(500), inquiry->call->pool) == APR_SUCCESS &&
        (rv = open_reader(inquiry)) == APR_SUCCESS) {
        rv = inquiry->store->load(trace, inquiry->reader, &id);
    }
    if (rv == APR_ENOENT) {
        xp_reply_error(
            inquiry->call, HTTP_NOT_FOUND,
            "No such trace. It may have expired, or its request may not have ended yet.");
        return false;
    }
    return xp_inquiry_check(inquiry, rv);
}

int xp_inquiry_reply(xp_inquiry_t *inquiry, json_t *reply)
{
    apr_pool_destroy(inquiry->pool);
    return xp_reply_json(inquiry->call, HTTP_OK, reply);
}

json_t *xp_inquiry_range(const xp_inquiry_t *inquiry)
{
    const xp_selection_t *selection = &inquiry->selection;

    return json_pack(
        "{so so}", "after",
        selection->after_us > 0 ? xp_json_seconds(selection->after_us) : json_null(), "before",
        selection->before_us < XP_NO_END_US ? xp_json_seconds(selection->before_us) : json_null());
}

json_t *xp_inquiry_narrow(const xp_inquiry_t *inquiry, const char *condition)
{
    const xp_filter_t *filter = inquiry->selection.filter;

    if (filter == NULL || condition[0] == '\0') {
        return xp_json_text(filter == NULL ? condition : inquiry->filter_text);
    }
    bool is_alternative = filter->kind == XP_FILTER_OR;
    return xp_json_text(apr_pstrcat(inquiry->pool, is_alternative ? "(" : "", inquiry->filter_text,
                                    is_alternative ? ") AND " : " AND ", condition, NULL));
}
