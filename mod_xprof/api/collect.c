/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/collect.h"

#include <apr_strings.h>

#include "engine/callgraph/measure/collect_request.h"

/* After this long, a graph that has not come was lost with its worker. */
#define PATIENCE_SECONDS 60

/* A kind of probe that has been silent this much longer than another has been replaced by it. */
#define REPLACED_SECONDS 600

static const char NO_PROBE[] = "No PHP request has come through the probe yet. If the site has "
                               "traffic, add extension=xprof.so to php.ini and restart PHP.";

/* @return NULL if some probe can make graphs; otherwise NO_PROBE, or the newest one's reason */
static const char *obstacle(const xp_api_request_t *request)
{
    const char *reason = NO_PROBE;
    int64_t newest_able = 0;
    int64_t newest_unable = 0;

    for (int i = 0; i < XP_PROBE_REGISTRY_SIZE; i++) {
        xp_probe_info_t info;
        int64_t seen;

        if (!xp_probe_registry_read(&info, &seen, &request->server->segment->probes, i)) {
            continue;
        }
        if (info.timing != XP_TIMING_NONE) {
            newest_able = seen > newest_able ? seen : newest_able;
        } else if (seen > newest_unable) {
            newest_unable = seen;
            reason = apr_pstrndup(request->pool, info.message, sizeof info.message);
        }
    }
    return newest_able > 0 && newest_able > newest_unable - REPLACED_SECONDS ? NULL : reason;
}

static const char *state_of(const xp_collect_request_t *order, int64_t now)
{
    if (order->id == 0) {
        return "idle";
    }
    if (order->remaining > 0) {
        return order->cancelled ? "cancelled" : now >= order->expires ? "expired" : "armed";
    }
    return (uint64_t)order->collected + order->failed < order->count &&
                   order->last_taken > now - PATIENCE_SECONDS
               ? "armed"
               : "done";
}

int xp_api_collect_state(xp_api_request_t *request)
{
    int64_t now = apr_time_sec(apr_time_now());
    xp_collect_request_t order;

    xp_collect_request_read(&order, request->server->segment, now);
    return xp_reply_json(
        request, HTTP_OK,
        json_pack("{ss so so sI sI sI sI so sf so}", "state", state_of(&order, now), "url",
                  xp_json_text(order.url), "endpoint", xp_json_text(order.endpoint), "count",
                  (json_int_t)order.count, "remaining", (json_int_t)order.remaining, "collected",
                  (json_int_t)order.collected, "failed", (json_int_t)order.failed, "expires",
                  order.id != 0 ? json_integer(order.expires) : json_null(), "share",
                  100.0 * request->server->settings->call_graph_share / XP_SHARE_ALL, "message",
                  xp_json_text(obstacle(request))));
}

static bool copy_text(char field[XP_COLLECT_REQUEST_TEXT_SIZE], xp_api_request_t *request,
                      const char *name, const char *value)
{
    if (value != NULL && strlen(value) >= XP_COLLECT_REQUEST_TEXT_SIZE) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "The parameter '%s' may be at most %d bytes long.", name,
                       XP_COLLECT_REQUEST_TEXT_SIZE - 1);
        return false;
    }
    apr_cpystrn(field, value != NULL ? value : "", XP_COLLECT_REQUEST_TEXT_SIZE);
    return true;
}

/* People paste whole URLs, but a request's own starts at its path. */
static const char *without_origin(const char *url)
{
    if (url == NULL ||
        (ap_cstr_casecmpn(url, "http://", 7) != 0 && ap_cstr_casecmpn(url, "https://", 8) != 0)) {
        return url;
    }
    url = strstr(url, "://") + strlen("://");
    return url + strcspn(url, "/?");
}

/* Places the order, or cancels the standing one if it is NULL. */
static int change(xp_api_request_t *request, const xp_collect_request_t *order)
{
    apr_status_t rv = xp_server_lock();

    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "changing the order for call graphs");
    }
    if (order != NULL) {
        xp_collect_request_place(request->server->segment, order, apr_time_sec(apr_time_now()));
    } else {
        xp_collect_request_cancel(request->server->segment);
    }
    xp_server_unlock();
    return xp_api_collect_state(request);
}

int xp_api_collect_start(xp_api_request_t *request)
{
    const char *reason = obstacle(request);
    xp_collect_request_t order = {0};
    int64_t count = 1;

    if (!xp_api_integer(&count, request, "count", 1, XP_COLLECT_REQUEST_COUNT_MAX) ||
        !copy_text(order.url, request, "url", without_origin(xp_api_param(request, "url"))) ||
        !copy_text(order.endpoint, request, "endpoint", xp_api_param(request, "endpoint"))) {
        return OK;
    }
    if (reason != NULL && reason != NO_PROBE) {
        return xp_reply_error(request, HTTP_CONFLICT, "This PHP cannot make call graphs. %s",
                              reason);
    }
    order.count = (uint32_t)count;
    return change(request, &order);
}

int xp_api_collect_cancel(xp_api_request_t *request)
{
    return change(request, NULL);
}
