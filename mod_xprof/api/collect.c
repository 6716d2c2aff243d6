/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/collect.h"

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/callgraph/measure/collect_request.h"
#include "engine/protocol/url.h"
#include "engine/redact/redact.h"
#include "mod_xprof/tracing.h"

#define URL_SIZE 2048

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

static const char *state_of(const xp_collect_request_t *collect, int64_t now)
{
    if (collect->id == 0) {
        return "idle";
    }
    if (collect->remaining > 0) {
        return collect->cancelled ? "cancelled" : now >= collect->expires ? "expired" : "armed";
    }
    return (uint64_t)collect->collected + collect->failed < collect->count &&
                   collect->last_taken > now - PATIENCE_SECONDS
               ? "armed"
               : "done";
}

static json_t *describe_collect_request(const xp_api_request_t *request)
{
    int64_t now = apr_time_sec(apr_time_now());
    xp_collect_request_t collect;

    xp_collect_request_read(&collect, request->server->segment, now);
    json_t *labels = collect.id == 0 ? json_null()
                                     : json_pack("{ss}", XP_COLLECT_REQUEST_LABEL,
                                                 xp_collect_request_name(&collect, request->pool));
    return json_pack("{ss so so sI sI sI sI sI so so sf so}", "state", state_of(&collect, now),
                     "url", xp_json_text(collect.url), "endpoint", xp_json_text(collect.endpoint),
                     "count", (json_int_t)collect.count, "remaining", (json_int_t)collect.remaining,
                     "collected", (json_int_t)collect.collected, "failed",
                     (json_int_t)collect.failed, "unmatched", (json_int_t)collect.unmatched,
                     "labels", labels, "expires",
                     collect.id != 0 ? json_integer(collect.expires) : json_null(), "share",
                     100.0 * request->server->settings->call_graph_share / XP_SHARE_ALL, "message",
                     xp_json_text(obstacle(request)));
}

int xp_api_collect_state(xp_api_request_t *request)
{
    return xp_reply_json(request, HTTP_OK, describe_collect_request(request));
}

static const char *trimmed_param(const xp_api_request_t *request, const char *name)
{
    const char *text = xp_api_param(request, name);

    text = text != NULL ? text + strspn(text, " \t\r\n") : "";
    size_t length = strlen(text);
    while (length > 0 && xp_is_space(text[length - 1])) {
        length--;
    }
    return apr_pstrmemdup(request->pool, text, length);
}

/** What follows "GET " or another method; NULL if the text does not start so. */
static const char *after_method(const char *text)
{
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

    return length >= strlen("GET") && text[length] == ' ' &&
                   (text[length + 1] == '/' || text[length + 1] == '(')
               ? text + length + 1
               : NULL;
}

/** People paste whole URLs. The probe sees only the path and the query, and those redacted. */
static const char *as_probe_sees(const char *url, const xp_api_request_t *request)
{
    apr_pool_t *pool = request->pool;
    xp_text_t text;

    url = xp_url_is_http(url) ? xp_url_path(url) : url;
    xp_text_init(&text, apr_palloc(pool, URL_SIZE), URL_SIZE);
    xp_redact_term(&text, xp_request_secrets(request->r)->rules, XP_TERM_URL, NULL,
                   apr_pstrndup(pool, url, strcspn(url, "#")));
    return text.data;
}

/** A request is chosen before its script runs. @return why none could match, or NULL */
static const char *why_hopeless(const char *url, const char *endpoint)
{
    const char *path = after_method(endpoint);

    if (strstr(url, "/{") != NULL) {
        return "This is part of an endpoint's name, which no URL contains. Put the method before "
               "it, as in \"GET /shop/{slug}\", or give the part of the URL that does not vary.";
    }
    if (endpoint[0] != '\0' && (path == NULL || path[0] != '/')) {
        return "A request gets this endpoint only as it runs or ends, which is too late to measure "
               "it. Give a part of its URL instead; the endpoint's traces show some.";
    }
    return NULL;
}

static bool copy_text(char field[XP_COLLECT_REQUEST_TEXT_SIZE], xp_api_request_t *request,
                      const char *name, const char *value)
{
    if (strlen(value) >= XP_COLLECT_REQUEST_TEXT_SIZE) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "The parameter '%s' may be at most %d bytes long.", name,
                       XP_COLLECT_REQUEST_TEXT_SIZE - 1);
        return false;
    }
    apr_cpystrn(field, value, XP_COLLECT_REQUEST_TEXT_SIZE);
    return true;
}

/** Takes an endpoint's name that was given as the URL, and the reverse, for what they are. */
static bool read_target(xp_collect_request_t *collect, xp_api_request_t *request)
{
    const char *url = trimmed_param(request, "url");
    const char *endpoint = trimmed_param(request, "endpoint");
    bool is_swapped = url[0] == '\0' ? endpoint[0] == '/' || xp_url_is_http(endpoint)
                                     : endpoint[0] == '\0' && after_method(url) != NULL;

    if (is_swapped) {
        const char *given_as_url = url;

        url = endpoint;
        endpoint = given_as_url;
    }
    const char *reason = why_hopeless(url, endpoint);
    if (reason != NULL) {
        xp_reply_error(request, HTTP_BAD_REQUEST, "%s", reason);
        return false;
    }
    return copy_text(collect->url, request, "url", as_probe_sees(url, request)) &&
           copy_text(collect->endpoint, request, "endpoint", endpoint);
}

static int place(xp_api_request_t *request, const xp_collect_request_t *collect)
{
    xp_segment_t *segment = request->server->segment;
    int64_t now = apr_time_sec(apr_time_now());
    xp_collect_request_t earlier;
    apr_status_t rv = xp_server_lock();

    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "placing a collect request for call graphs");
    }
    xp_collect_request_read(&earlier, segment, now);
    bool replaces = xp_collect_request_is_open(segment);
    xp_collect_request_place(segment, collect, now);
    xp_server_unlock();

    json_t *reply = describe_collect_request(request);
    if (replaces) {
        json_object_set_new(reply, "replaced",
                            json_pack("{so so sI}", "url", xp_json_text(earlier.url), "endpoint",
                                      xp_json_text(earlier.endpoint), "remaining",
                                      (json_int_t)earlier.remaining));
    }
    return xp_reply_json(request, HTTP_OK, reply);
}

int xp_api_collect_start(xp_api_request_t *request)
{
    const char *reason = obstacle(request);
    xp_collect_request_t collect = {0};
    int64_t count = 1;

    if (!xp_api_integer(&count, request, "count", 1, XP_COLLECT_REQUEST_COUNT_MAX) ||
        !read_target(&collect, request)) {
        return OK;
    }
    if (reason != NULL && reason != NO_PROBE) {
        return xp_reply_error(request, HTTP_CONFLICT, "This PHP cannot make call graphs. %s",
                              reason);
    }
    collect.count = (uint32_t)count;
    return place(request, &collect);
}

int xp_api_collect_cancel(xp_api_request_t *request)
{
    apr_status_t rv = xp_server_lock();

    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "cancelling the collect request for call graphs");
    }
    xp_collect_request_cancel(request->server->segment);
    xp_server_unlock();
    return xp_api_collect_state(request);
}
