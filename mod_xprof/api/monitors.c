/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/monitors.h"

#include <apr_strings.h>

#include "engine/monitor/budget.h"
#include "engine/monitor/caveat.h"
#include "mod_xprof/hook_table.h"

static bool is_php(const xp_mfa_t *mfa)
{
    return mfa->kind == XP_TARGET_FUNCTION || mfa->kind == XP_TARGET_METHOD;
}

static const char *hook_obstacle(const xp_mfa_t *mfa, apr_pool_t *pool)
{
    const apr_array_header_t *names = xp_hook_names(pool);
    apr_array_header_t *offered = apr_array_make(pool, 8, sizeof(const char *));

    for (int i = 0; i < names->nelts; i++) {
        const xp_hook_name_t *name = &APR_ARRAY_IDX(names, i, xp_hook_name_t);

        if (strcmp(name->module, xp_mfa_module(mfa)) == 0) {
            if (strcmp(name->hook, mfa->fun) == 0) {
                return NULL;
            }
            APR_ARRAY_PUSH(offered, const char *) = apr_pstrcat(pool, " ", name->hook, NULL);
        }
    }
    if (offered->nelts == 0) {
        return apr_psprintf(pool, "No module named %s is loaded and has a request hook.",
                            xp_mfa_module(mfa));
    }
    return apr_psprintf(pool, "%s has no hook %s. It has:%s.", xp_mfa_module(mfa), mfa->fun,
                        apr_array_pstrcat(pool, offered, ','));
}

/** @return why none of the probes seen so far can time functions, or NULL */
static const char *probe_obstacle(bool *has_probe, const xp_api_request_t *request)
{
    const char *obstacle = NULL;

    *has_probe = false;
    for (int i = 0; i < XP_PROBE_REGISTRY_SIZE; i++) {
        xp_probe_info_t info;
        int64_t last_seen;

        if (xp_probe_registry_read(&info, &last_seen, &request->server->segment->probes, i)) {
            *has_probe = true;
            if (info.timing != XP_TIMING_NONE) {
                return NULL;
            }
            obstacle = apr_pstrdup(request->pool, info.message);
        }
    }
    return obstacle;
}

static const char *describe_caveat(const xp_mfa_t *mfa, apr_pool_t *pool)
{
    return apr_pstrcat(pool, mfa->fun, " ", xp_caveat_explanation(xp_monitor_caveat(mfa)), NULL);
}

/** @return why monitoring this is sure to give nothing, or NULL */
static const char *obstacle_to(const xp_mfa_t *mfa, const xp_api_request_t *request)
{
    bool has_probe;

    if (xp_monitor_caveat(mfa) == XP_CAVEAT_NO_FUNCTION) {
        return describe_caveat(mfa, request->pool);
    }
    if (mfa->kind == XP_TARGET_HOOK) {
        return hook_obstacle(mfa, request->pool);
    }
    return is_php(mfa) ? probe_obstacle(&has_probe, request) : NULL;
}

static int reply_taken(xp_api_request_t *request, const xp_mfa_t *mfa)
{
    xp_monitor_t running;
    bool is_running = xp_monitor_find(&running, xp_api_monitors(request), mfa);

    return xp_reply_error(
        request, HTTP_CONFLICT, "That function is already monitored%s%s. Stop its monitor first.",
        is_running ? ", by the query " : "", is_running ? running.query.text : "");
}

int xp_api_monitor_start(xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "query");
    xp_problem_t problem;
    xp_query_t query;

    if (!xp_query_parse(&query, &problem, text ? text : "")) {
        return text ? xp_reply_problem(request, &problem)
                    : xp_reply_error(request, HTTP_BAD_REQUEST,
                                     "The parameter \"query\" is missing.");
    }
    const char *obstacle = obstacle_to(&query.mfa, request);
    if (obstacle) {
        return xp_reply_error(request, HTTP_BAD_REQUEST, "%s", obstacle);
    }
    apr_status_t rv = xp_server_lock();
    if (rv == APR_SUCCESS) {
        rv = xp_monitor_start(xp_api_monitors(request), &query,
                              is_php(&query.mfa) ? XP_MONITOR_WAITING : XP_MONITOR_ACTIVE);
        xp_server_unlock();
    }
    switch (rv) {
    case APR_SUCCESS:
        return xp_reply_empty(request, HTTP_NO_CONTENT);
    case APR_EEXIST:
        return reply_taken(request, &query.mfa);
    case APR_ENOSPC:
        return xp_reply_error(request, HTTP_BAD_REQUEST,
                              "Too many monitors: the limit is %d. Stop one first.",
                              XP_MAX_MONITORS);
    default:
        return xp_reply_failure(request, rv, "starting a monitor");
    }
}

int xp_api_monitor_stop(xp_api_request_t *request)
{
    xp_monitor_t monitor;
    xp_mfa_t mfa;

    if (!xp_api_require_mfa(&mfa, request)) {
        return OK;
    }
    apr_status_t rv = xp_server_lock();
    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "stopping a monitor");
    }
    if (xp_monitor_find(&monitor, xp_api_monitors(request), &mfa)) {
        xp_monitor_stop(xp_api_monitors(request), &monitor);
    }
    xp_server_unlock();
    return xp_reply_empty(request, HTTP_NO_CONTENT);
}

static const char *why_waiting(const xp_api_request_t *request)
{
    bool has_probe;

    (void)probe_obstacle(&has_probe, request);
    return has_probe ? "No request has loaded a function of this name since the monitor began."
                     : "No PHP probe has served a request yet. Is extension=xprof.so in php.ini?";
}

/** A monitor that counts nothing must say why. */
static void describe_state(json_t *entry, const xp_monitor_t *monitor,
                           const xp_api_request_t *request)
{
    const xp_monitor_slot_t *slot = monitor->slot;
    xp_caveat_t caveat = xp_monitor_caveat(&monitor->query.mfa);
    const char *message = apr_pstrndup(request->pool, slot->message, sizeof slot->message);
    uint32_t state = slot->state;

    if (state != XP_MONITOR_UNTIMED && caveat != XP_CAVEAT_NONE) {
        message = describe_caveat(&monitor->query.mfa, request->pool);
        state = caveat == XP_CAVEAT_DIRECT_CALLS ? XP_MONITOR_UNTIMED : state;
    } else if (state == XP_MONITOR_WAITING) {
        message = why_waiting(request);
    }
    json_object_set_new(entry, "state",
                        json_string(state == XP_MONITOR_ACTIVE    ? "active"
                                    : state == XP_MONITOR_UNTIMED ? "untimed"
                                                                  : "waiting"));
    json_object_set_new(entry, "message", xp_json_text(message[0] ? message : NULL));
}

static json_t *describe_monitor(const xp_monitor_t *monitor, const xp_api_request_t *request)
{
    const xp_query_t *query = &monitor->query;
    json_t *arity =
        query->mfa.arity == XP_ARITY_ANY ? json_string("_") : json_integer(query->mfa.arity);
    json_t *entry =
        json_pack("{s[ooo] so ss}", "mfa", xp_json_text(query->mfa.mod),
                  xp_json_text(query->mfa.fun), arity, "query", xp_json_text(query->text),
                  "graph_type", query->graph_type == XP_GRAPH_GRID ? "grid" : "percentiles");

    uint64_t started = monitor->slot->first_tick + xp_api_monitors(request)->tick_offset;

    /* Ids repeat after httpd starts anew, so the time goes with it. */
    json_object_set_new(
        entry, "instance",
        json_sprintf("%" APR_UINT64_T_FMT "-%" APR_UINT64_T_FMT, started, monitor->id));
    describe_state(entry, monitor, request);
    return entry;
}

int xp_api_monitor_list(xp_api_request_t *request)
{
    const apr_array_header_t *monitors = xp_monitor_list(xp_api_monitors(request), request->pool);
    json_t *list = json_array();

    for (int i = 0; i < monitors->nelts; i++) {
        json_array_append_new(list,
                              describe_monitor(&APR_ARRAY_IDX(monitors, i, xp_monitor_t), request));
    }
    return xp_reply_json(request, HTTP_OK, list);
}

int xp_api_tracing_set(xp_api_request_t *request)
{
    const char *spec;

    if (!xp_api_require(&spec, request, "spec")) {
        return OK;
    }
    bool is_all = strcmp(spec, "all") == 0;
    if (!is_all && strcmp(spec, "pause") != 0) {
        return xp_reply_empty(request, HTTP_BAD_REQUEST); /* XProf's 400 has no body. */
    }
    apr_status_t rv = xp_server_lock();
    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "pausing or resuming the monitors");
    }
    xp_monitor_set_tracing(xp_api_monitors(request),
                           is_all ? XP_TRACING_RUNNING : XP_TRACING_PAUSED);
    xp_server_unlock();
    return xp_reply_empty(request, HTTP_NO_CONTENT);
}

static const char *describe_overflow(xp_monitor_table_t *table, apr_pool_t *pool)
{
    const apr_array_header_t *monitors = xp_monitor_list(table, pool);
    const char *culprit = "one that has since been stopped";

    for (int i = 0; i < monitors->nelts; i++) {
        const xp_monitor_t *monitor = &APR_ARRAY_IDX(monitors, i, xp_monitor_t);

        if (monitor->id == table->overflowed) {
            culprit = monitor->query.text;
        }
    }
    return apr_psprintf(pool,
                        "Monitors took more than %d%% of a worker's time, so they paused "
                        "themselves. The likeliest cause: %s",
                        XP_BUDGET_PERCENT, culprit);
}

int xp_api_tracing_status(xp_api_request_t *request)
{
    static const char *const names[] = {[XP_TRACING_INITIALIZED] = "initialized",
                                        [XP_TRACING_RUNNING] = "running",
                                        [XP_TRACING_PAUSED] = "paused",
                                        [XP_TRACING_OVERFLOW] = "overflow"};
    xp_monitoring_state_t tracing = xp_monitor_tracing(xp_api_monitors(request));
    json_t *reply = json_pack("{ss}", "status", names[tracing]);

    if (tracing == XP_TRACING_OVERFLOW) {
        json_object_set_new(
            reply, "message",
            xp_json_text(describe_overflow(xp_api_monitors(request), request->pool)));
    }
    return xp_reply_json(request, HTTP_OK, reply);
}

/** XProf has two modes. Report the one whose #command syntax the queries here follow. */
int xp_api_mode(xp_api_request_t *request)
{
    return xp_reply_json(request, HTTP_OK, json_pack("{ss}", "mode", "erlang"));
}
