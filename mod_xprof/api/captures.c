/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/monitors.h"

#include <math.h>

#include <apr_strings.h>

#include "engine/base/number.h"

static bool can_capture(const xp_monitor_t *monitor)
{
    return monitor->query.graph_type == XP_GRAPH_PERCENTILES;
}

static bool read_threshold(uint64_t *ns, xp_api_request_t *request)
{
    const char *text;
    double ms;

    if (!xp_api_require(&text, request, "threshold")) {
        return false;
    }
    if (!xp_number_parse(&ms, text, XP_NUMBER_EXPONENT) || ms > XP_CAPTURE_MAX_THRESHOLD_MS) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "The parameter \"threshold\" must be from 0 to %d milliseconds, not "
                       "\"%.64s\".",
                       (int)XP_CAPTURE_MAX_THRESHOLD_MS, text);
        return false;
    }
    *ns = (uint64_t)llround(ms * XP_NS_PER_MS);
    return true;
}

/** Whole milliseconds stay an integer, as in XProf. */
static json_t *describe_threshold(uint64_t ns)
{
    return ns % XP_NS_PER_MS == 0 ? json_integer((json_int_t)(ns / XP_NS_PER_MS))
                                  : json_real((double)ns / XP_NS_PER_MS);
}

int xp_api_capture_start(xp_api_request_t *request)
{
    uint64_t threshold_ns;
    int64_t limit;
    xp_monitor_t monitor;
    xp_mfa_t mfa;
    uint32_t id = 0;

    if (!xp_api_require_mfa(&mfa, request) || !read_threshold(&threshold_ns, request) ||
        !xp_api_require_integer(&limit, request, "limit", 1, XP_CAPTURE_MAX_LIMIT)) {
        return OK;
    }
    apr_status_t rv = xp_server_lock();
    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "starting a capture");
    }
    bool is_monitored = xp_monitor_find(&monitor, xp_api_monitors(request), &mfa);
    if (is_monitored && can_capture(&monitor)) {
        id = xp_monitor_capture(xp_api_monitors(request), &monitor, threshold_ns, (uint32_t)limit);
    }
    xp_server_unlock();

    if (!is_monitored) {
        return xp_reply_empty(request, HTTP_NOT_FOUND);
    }
    return id ? xp_reply_json(request, HTTP_ACCEPTED,
                              json_pack("{sI}", "capture_id", (json_int_t)id))
              : xp_reply_error(request, HTTP_BAD_REQUEST,
                               "An #argdist monitor counts values, and captures no calls.");
}

int xp_api_capture_stop(xp_api_request_t *request)
{
    xp_monitor_t monitor;
    xp_mfa_t mfa;

    if (!xp_api_require_mfa(&mfa, request)) {
        return OK;
    }
    apr_status_t rv = xp_server_lock();
    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "stopping a capture");
    }
    bool has_captured = xp_monitor_find(&monitor, xp_api_monitors(request), &mfa) &&
                        can_capture(&monitor) && xp_capture_stop(&monitor.slot->latency.capture);
    xp_server_unlock();
    return xp_reply_empty(request, has_captured ? HTTP_NO_CONTENT : HTTP_NOT_FOUND);
}

static json_t *describe_call(const xp_captured_call_t *captured, apr_pool_t *pool)
{
    const char *pid = captured->thread
                          ? apr_psprintf(pool, "%u/%u", captured->pid, captured->thread)
                          : apr_psprintf(pool, "%u", captured->pid);

    /* Rounded up, so that a call that passed the threshold is shown above it. */
    return json_pack(
        "{sI ss sI so so sf so}", "id", (json_int_t)captured->id, "pid", pid, "call_time",
        (json_int_t)((captured->duration_ns + XP_NS_PER_US - 1) / XP_NS_PER_US), "args",
        xp_json_text(captured->arguments), "res", xp_json_text(captured->result), "time",
        (double)captured->time_us / 1e6, "trace_id", xp_json_text(captured->trace_id));
}

int xp_api_capture_data(xp_api_request_t *request)
{
    xp_capture_view_t view = {0};
    int64_t offset = 0;
    xp_monitor_t monitor;
    xp_mfa_t mfa;

    if (!xp_api_require_mfa(&mfa, request) ||
        !xp_api_integer(&offset, request, "offset", 0, INT64_MAX)) {
        return OK;
    }
    if (!xp_monitor_find(&monitor, xp_api_monitors(request), &mfa)) {
        return xp_reply_empty(request, HTTP_NOT_FOUND);
    }
    if (can_capture(&monitor)) {
        xp_capture_read(&view, &monitor.slot->latency.capture, offset, request->pool);
    }
    json_t *items = json_array();
    for (int i = 0; view.calls && i < view.calls->nelts; i++) {
        json_array_append_new(
            items, describe_call(&APR_ARRAY_IDX(view.calls, i, xp_captured_call_t), request->pool));
    }
    return xp_reply_json(
        request, HTTP_OK,
        json_pack("{sI so sI so sb}", "capture_id", view.id ? (json_int_t)view.id : -1, "threshold",
                  view.id ? describe_threshold(view.threshold_ns) : json_integer(-1), "limit",
                  view.id ? (json_int_t)view.limit : -1, "items", items, "has_more",
                  view.has_more));
}
