/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/watch/routes.h"

#include <apr_lib.h>
#include <apr_strings.h>
#include <http_main.h>

#include "engine/services/recording.h"
#include "engine/services/watching.h"
#include "engine/time/human_time.h"
#include "engine/watch/deploys/deploy.h"
#include "engine/watch/deploys/verdict.h"
#include "mod_xprof/api/watch/watch_request.h"

#define MAX_BODY_BYTES 4096

int xp_api_deploys(xp_api_request_t *request)
{
    return xp_watch_reply_list(request, "deploy", "deploys");
}

/* A deploy script may well send JSON. Its members then count as parameters. */
static bool read_json_body(xp_api_request_t *request)
{
    const char *type = apr_table_get(request->r->headers_in, "Content-Type");
    xp_problem_t problem;
    json_error_t error;
    const json_t *value;
    const char *name;
    xp_bytes_t body;

    if (type == NULL || ap_cstr_casecmpn(type, "application/json", 16) != 0) {
        return true;
    }
    int status = xp_api_read_body(&body, &problem, request, MAX_BODY_BYTES);
    if (status != OK) {
        xp_reply_error(request, status, "%s", problem.message);
        return false;
    }
    json_t *object = xp_json_keep(json_loadb(body.data, body.length, 0, &error), request->pool);
    if (!json_is_object(object)) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "The body must be a JSON object, such as {\"name\": \"v1.2\"}.");
        return false;
    }
    json_object_foreach(object, name, value)
    {
        if (!json_is_null(value)) {
            apr_table_set(request->params, name,
                          json_is_string(value) ? json_string_value(value)
                                                : xp_json_dump(value, request->pool));
        }
    }
    return true;
}

static bool read_name(const char **name, xp_api_request_t *request)
{
    if (!xp_api_require(name, request, "name")) {
        return false;
    }
    char *trimmed = apr_pstrdup(request->pool, *name + strspn(*name, " \t\r\n"));
    size_t length = strlen(trimmed);
    bool has_control = false;

    while (length > 0 && apr_isspace(trimmed[length - 1])) {
        trimmed[--length] = '\0';
    }
    for (size_t i = 0; i < length; i++) {
        has_control |= apr_iscntrl(trimmed[i]) != 0;
    }
    *name = trimmed;
    if (length == 0 || length > XP_DEPLOY_MAX_NAME || has_control) {
        xp_reply_error(request, HTTP_BAD_REQUEST, "A deploy's name is one line of 1 to %d bytes.",
                       XP_DEPLOY_MAX_NAME);
        return false;
    }
    return true;
}

/* A site's owner who has one site need not name it. */
static bool read_site(const char **vhost, xp_api_request_t *request)
{
    const char *given = xp_api_param(request, "vhost");
    const xp_sites_t *sites = request->sites;

    *vhost = given != NULL && given[0] != '\0'           ? xp_site_named(ap_server_conf, given)
             : sites != NULL && sites->names->nelts == 1 ? APR_ARRAY_IDX(sites->names, 0, char *)
                                                         : "";
    if (*vhost == NULL && given != NULL && request->server->cluster != NULL &&
        strlen(given) <= XP_DEPLOY_MAX_NAME) {
        *vhost = given; /* Another server of the fleet may have it. */
    }
    if (*vhost == NULL || !xp_sites_include(sites, *vhost)) {
        xp_reply_error(request, HTTP_BAD_REQUEST,
                       "vhost must be the ServerName of a site that this dashboard serves.");
        return false;
    }
    return true;
}

static bool read_time(int64_t *time_us, xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "time");
    const char *zone_name = xp_api_param(request, "tz");
    int64_t now_us = xp_clock_wall_us();
    const xp_zone_t *zone;
    xp_problem_t problem;

    *time_us = now_us;
    if (text == NULL || text[0] == '\0') {
        return true;
    }
    if (!xp_zone_load(&zone, &problem, zone_name != NULL ? zone_name : "", request->pool) ||
        !xp_human_time_parse(time_us, &problem, text, now_us, zone)) {
        xp_reply_error(request, HTTP_BAD_REQUEST, "Bad time. %s", problem.message);
        return false;
    }
    if (*time_us > now_us + XP_MINUTE || *time_us < now_us - 30 * XP_DAY) {
        xp_reply_error(request, HTTP_BAD_REQUEST, "Bad time. Give one from the last 30 days.");
        return false;
    }
    return true;
}

int xp_api_deploy_add(xp_api_request_t *request)
{
    const char *vhost;
    const char *name;
    int64_t time_us;
    json_t *deploy;

    if (!read_json_body(request) || !read_name(&name, request) || !read_site(&vhost, request) ||
        !read_time(&time_us, request)) {
        return OK;
    }
    /* The traces that wait in the collector get the release that they ran. */
    (void)xp_watch_call(NULL, request, XP_RECORD_FLUSH_COMMAND, NULL);

    apr_status_t rv =
        xp_watch_call(&deploy, request, XP_WATCH_DEPLOY_COMMAND,
                      xp_json_pack(request->pool, "{so so so}", "name", xp_json_text(name), "vhost",
                                   xp_json_text(vhost), "time", xp_json_seconds(time_us)));
    return rv == APR_SUCCESS
               ? xp_reply_json(request, HTTP_CREATED, xp_watch_public(request, deploy))
               : xp_reply_failure(request, rv, "saving the deploy");
}

/* @return NULL if the store cannot be read now, and the collector has kept no verdict */
static json_t *find_verdict(const json_t *deploy, xp_trace_request_t *traces)
{
    xp_api_request_t *request = traces->request;
    json_t *kept;
    json_t *deploys;

    (void)xp_watch_details(&kept, request, deploy);
    if (json_is_true(json_object_get(kept, "is_final"))) {
        return kept;
    }
    (void)xp_watch_list(&deploys, request, "deploy");

    xp_source_t source = {traces->store, traces->config, traces->deadline_ns, request->pool, NULL};
    json_t *fresh = xp_verdict_make(&source, deploy, deploys, traces->now_us);

    return json_is_true(json_object_get(fresh, "incomplete")) ||
                   xp_json_number_at(fresh, "judged") < xp_json_number_at(kept, "of_site.judged")
               ? kept
               : fresh;
}

int xp_api_deploy(xp_api_request_t *request)
{
    xp_trace_request_t traces;
    json_t *deploy;

    if (!xp_watch_find(&deploy, request, "deploy") || !xp_trace_request_open(&traces, request)) {
        return OK;
    }
    apr_pool_clear(traces.pool); /* The verdict opens readers of its own. */

    json_t *verdict = find_verdict(deploy, &traces);
    if (verdict == NULL) {
        return xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                              "The traces around this deploy cannot be read now. See Health.");
    }
    json_t *changes = json_object_get(verdict, "changes");
    for (size_t i = json_array_size(changes); i-- > 0;) {
        if (!xp_sites_include(request->sites,
                              xp_json_string_at(json_array_get(changes, i), "vhost"))) {
            json_array_remove(changes, i);
        }
    }
    json_object_update(deploy, verdict);

    json_t *shown = xp_watch_public(request, deploy);
    json_object_set(shown, "judged",
                    xp_json_at(verdict, request->sites ? "of_site.judged" : "judged"));
    return xp_reply_json(request, HTTP_OK, shown);
}
