/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/report/routes.h"

#include <apr_strings.h>

#include "mod_xprof/api/report/sections.h"
#include "mod_xprof/dispatch.h"

enum {
    CHANGES = 12,
    ROWS = 5,
};

static xp_answer_t ask_about(xp_api_request_t *request, const char *route)
{
    return xp_dispatch_ask(
        request, apr_pstrcat(request->pool, route, xp_api_param(request, "id"), NULL), NULL);
}

static void write_change(xp_markdown_t *page, const json_t *change)
{
    xp_markdown_line(page, "- %s: %s", xp_json_string_at(change, "kind"),
                     xp_markdown_member(page, change, "message"));
    xp_row_cause(page, change);
}

int xp_api_deploy_report(xp_api_request_t *request)
{
    xp_answer_t answer = ask_about(request, "/api/deploys/");
    xp_markdown_t page = xp_markdown_make(true, request->pool);
    const json_t *deploy = answer.json;
    const json_t *example = xp_json_at(deploy, "changes.0.example");

    if (answer.status != HTTP_OK) {
        return xp_reply_json(request, answer.status, json_incref(answer.json));
    }
    xp_markdown_line(&page, "# Deploy: %s\n", xp_markdown_member(&page, deploy, "name"));
    xp_markdown_line(&page, "- At %s, %s", xp_markdown_time(&page, deploy, "time"),
                     xp_markdown_member(&page, deploy, "description"));
    xp_markdown_line(&page, "- Verdict: %s. %s", xp_json_string_at(deploy, "verdict"),
                     xp_json_string_at(deploy, "message"));
    xp_markdown_line(&page, "- Compared: %s before it, and %.0f after",
                     xp_markdown_count(&page, deploy, "base_requests", "run", "runs"),
                     xp_member_number(deploy, "requests"));
    xp_section_write(&page, "Changes", json_object_get(deploy, "changes"), CHANGES, write_change);
    if (json_is_string(example)) {
        xp_section_example(&page, request, json_string_value(example));
    }
    return xp_reply_markdown(request, &page);
}

static void write_endpoint(xp_markdown_t *page, const json_t *name)
{
    xp_markdown_line(page, "- %s", xp_markdown_data(page, xp_json_string_at(name, "")));
}

static void write_wait(xp_markdown_t *page, const json_t *wait)
{
    xp_markdown_line(page, "- %s in phase %s%s%s %s",
                     xp_markdown_count(page, wait, "count", "worker", "workers"),
                     xp_json_string_at(wait, "phase"),
                     json_is_string(json_object_get(wait, "activity")) ? ": " : "",
                     xp_json_string_at(wait, "activity"),
                     json_is_string(json_object_get(wait, "subject"))
                         ? xp_markdown_member(page, wait, "subject")
                         : "");
    xp_row_cause(page, wait);
}

int xp_api_incident_report(xp_api_request_t *request)
{
    xp_answer_t answer = ask_about(request, "/api/incidents/");
    xp_markdown_t page = xp_markdown_make(true, request->pool);
    const json_t *incident = answer.json;

    if (answer.status != HTTP_OK) {
        return xp_reply_json(request, answer.status, json_incref(answer.json));
    }
    xp_markdown_line(&page, "# Incident: %s\n", xp_json_string_at(incident, "kind"));
    xp_row_incident(&page, incident);
    xp_section_write(&page, "Endpoints", json_object_get(incident, "endpoints"), ROWS,
                     write_endpoint);
    xp_section_write(&page, "Changes in mean time", json_object_get(incident, "differences"), ROWS,
                     xp_row_difference);
    xp_section_write(&page, "What the workers were doing", xp_json_at(incident, "workers.waits"),
                     ROWS, write_wait);
    if (json_is_string(json_object_get(incident, "example"))) {
        xp_section_example(&page, request, xp_json_string_at(incident, "example"));
    }
    return xp_reply_markdown(request, &page);
}
