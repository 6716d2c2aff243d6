/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/dispatch.h"

#include <ap_mpm.h>
#include <apr_strings.h>
#include <http_protocol.h>

#include "engine/base/hot.h"
#include "mod_xprof/access.h"
#include "mod_xprof/api/dashboard.h"
#include "mod_xprof/config.h"
#include "mod_xprof/mount.h"
#include "mod_xprof/request.h"
#include "mod_xprof/routes.h"

#define FORM_LIMIT (64 * XP_KIB)
#define FORM_TYPE "application/x-www-form-urlencoded"
#define METHOD_FLAGS (XP_GET | XP_POST | XP_DELETE)

/** @param params if not NULL, receives the segments that the pattern names */
static bool match_pattern(apr_table_t *params, const char *pattern, const char *path,
                          apr_pool_t *pool)
{
    while (*pattern == '/' && *path == '/') {
        size_t wanted = strcspn(++pattern, "/");
        size_t given = strcspn(++path, "/");

        if (pattern[0] != ':' ? wanted != given || memcmp(pattern, path, given) != 0 : given == 0) {
            return false;
        }
        if (pattern[0] == ':' && params) {
            apr_table_setn(params, apr_pstrmemdup(pool, pattern + 1, wanted - 1),
                           apr_pstrmemdup(pool, path, given));
        }
        pattern += wanted;
        path += given;
    }
    return *pattern == '\0' && *path == '\0';
}

static bool takes_method(const xp_route_t *route, const request_rec *r)
{
    switch (r->method_number) {
    case M_GET:
        return (route->flags & XP_GET) && !(r->header_only && (route->flags & XP_CHANGES));
    case M_POST:
        return route->flags & XP_POST;
    case M_DELETE:
        return route->flags & XP_DELETE;
    default:
        return false;
    }
}

/** @param allowed the methods that the path takes; 0 if it is no route */
static const xp_route_t *find_route(unsigned *allowed, const char *path, const request_rec *r)
{
    *allowed = 0;
    for (const xp_route_t *route = xp_routes; route->pattern; route++) {
        if (match_pattern(NULL, route->pattern, path, r->pool)) {
            *allowed |= route->flags & METHOD_FLAGS;
            if (takes_method(route, r)) {
                return route;
            }
        }
    }
    return NULL;
}

static int refuse_method(xp_api_request_t *request, unsigned allowed)
{
    const char *list = apr_pstrcat(request->pool, allowed & XP_GET ? ", GET" : "",
                                   allowed & XP_POST ? ", POST" : "",
                                   allowed & XP_DELETE ? ", DELETE" : "", NULL) +
                       2;

    apr_table_setn(request->r->headers_out, "Allow", list);
    return xp_reply_error(request, HTTP_METHOD_NOT_ALLOWED, "This route takes %s, not %s.", list,
                          request->r->method);
}

static bool add_form_params(xp_api_request_t *request)
{
    const char *type = apr_table_get(request->r->headers_in, "Content-Type");
    xp_problem_t problem;
    xp_bytes_t body;

    if (!type || ap_cstr_casecmpn(type, FORM_TYPE, strlen(FORM_TYPE)) != 0) {
        return true;
    }
    int status = xp_api_read_body(&body, &problem, request, FORM_LIMIT);
    if (status == OK && strlen(body.data) != body.length) {
        status = HTTP_BAD_REQUEST;
        xp_problem_set(&problem, 0, "The form holds a NUL byte.");
    }
    if (status != OK) {
        xp_reply_error(request, status, "%s", problem.message);
        return false;
    }
    return xp_api_add_params(request, body.data);
}

/* Every handler is called here, so that none escapes XProfSites. */
static int call_handler(xp_api_request_t *request, const xp_route_t *route, const char *path)
{
    if (request->sites && !(route->flags & XP_BY_SITE)) {
        return xp_reply_error(request, HTTP_FORBIDDEN,
                              "This route concerns the whole server, and XProfSites limits this "
                              "section to some of its sites.");
    }
    match_pattern(request->params, route->pattern, path, request->pool);
    return route->handle(request);
}

static int run_admitted(xp_api_request_t *request, const xp_route_t *route, const char *path)
{
    if (xp_admission_refusal(request->admission).status != 0) {
        return xp_reply_refusal(request);
    }
    if (!xp_api_add_params(request, request->r->args) ||
        ((route->flags & XP_FORM) && !add_form_params(request))) {
        return OK;
    }
    return call_handler(request, route, path);
}

static int run_route(xp_api_request_t *request, const xp_route_t *route, const char *path)
{
    const char *refusal = route->flags & XP_CHANGES ? xp_access_change_refusal(request->r) : NULL;

    if (refusal) {
        return xp_reply_error(request, HTTP_FORBIDDEN, "%s", refusal);
    }
    if (!request->server) {
        return xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE, "The profiler is off: %s",
                              request->sites ? "ask the server's operator." : xp_server_failure());
    }
    xp_admission_t *admission = xp_admission_begin(request->r, route->flags & XP_QUICK);

    request->admission = admission;
    int status = run_admitted(request, route, path);
    xp_admission_end(admission);
    return status;
}

xp_answer_t xp_dispatch_ask(xp_api_request_t *request, const char *path, const apr_table_t *params)
{
    xp_answer_t answer = {.status = HTTP_INTERNAL_SERVER_ERROR, .text = ""};
    xp_api_request_t inner = *request;

    inner.answer = &answer;
    inner.shape_error = NULL;
    inner.params =
        params ? apr_table_copy(request->pool, params) : apr_table_make(request->pool, 1);
    for (const xp_route_t *route = xp_routes; route->pattern; route++) {
        if ((route->flags & (XP_GET | XP_CHANGES)) == XP_GET &&
            match_pattern(NULL, route->pattern, path, request->pool)) {
            call_handler(&inner, route, path);
            return answer;
        }
    }
    xp_reply_error(&inner, HTTP_NOT_FOUND, "There is nothing with that id.");
    return answer;
}

/**
 * Under the prefork and worker MPMs an idle connection holds a worker, and a dashboard that polls
 * would hold up to six for as long as it is open.
 */
static void close_if_idling_costs(conn_rec *connection)
{
    int is_async = 0;

    if (ap_mpm_query(AP_MPMQ_IS_ASYNC, &is_async) != APR_SUCCESS || !is_async) {
        connection->keepalive = AP_CONN_CLOSE;
    }
}

static __attribute__((noinline)) int dispatch(xp_api_request_t *request)
{
    const char *path = request->r->uri + strlen(request->prefix);
    unsigned allowed;

    close_if_idling_costs(request->r->connection);
    if (xp_dashboard_has_path(path)) {
        return request->r->method_number == M_GET ? xp_dashboard_serve(request, path)
                                                  : refuse_method(request, XP_GET);
    }
    const xp_route_t *route = find_route(&allowed, path, request->r);
    if (!allowed) {
        /* <Location /api> names the routes' own first segment, not a prefix. */
        path = request->r->uri;
        request->prefix = "";
        route = find_route(&allowed, path, request->r);
    }
    if (route) {
        return run_route(request, route, path);
    }
    return allowed ? refuse_method(request, allowed)
                   : xp_reply_error(request, HTTP_NOT_FOUND, "There is no route %s.", path);
}

static XP_HOT int handle(request_rec *r)
{
    if (!r->handler || strcmp(r->handler, XP_HANDLER) != 0) {
        return DECLINED;
    }
    xp_api_request_t request = {
        .r = r,
        .pool = r->pool,
        .server = xp_server(),
        .sites = xp_dir_config(r)->sites,
        .params = apr_table_make(r->pool, 8),
    };
    const char *refusal = xp_access_refusal(r);

    if (refusal) {
        return r->main ? HTTP_FORBIDDEN : xp_reply_error(&request, HTTP_FORBIDDEN, "%s", refusal);
    }
    xp_request_state(r)->is_ours = true;
    request.prefix = xp_mount_prefix(r);
    return dispatch(&request);
}

void xp_dispatch_register_hooks(void)
{
    ap_hook_handler(handle, NULL, NULL, APR_HOOK_MIDDLE);
}
