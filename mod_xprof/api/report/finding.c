/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/report/routes.h"

#include <apr_strings.h>

#include "mod_xprof/api/report/sections.h"
#include "mod_xprof/api/trace/trace_request.h"
#include "mod_xprof/dispatch.h"

enum {
    ENDPOINTS = 5
};

/* The request's own parameters, narrowed to the traces that have the finding. */
static bool select_traces(apr_table_t *params, xp_api_request_t *request, const char *id)
{
    xp_trace_request_t trace_request;

    if (strlen(id) != XP_GROUP_ID_TEXT_SIZE - 1 || id[strspn(id, "0123456789abcdef")] != '\0') {
        xp_reply_error(request, HTTP_BAD_REQUEST, "A finding's id is 16 hexadecimal digits.");
        return false;
    }
    if (!xp_trace_request_open(&trace_request, request)) {
        return false;
    }
    json_t *filter = xp_trace_request_narrow(&trace_request,
                                             apr_pstrcat(request->pool, "finding.id = ", id, NULL));

    apr_table_set(params, "filter", json_string_value(filter));
    apr_table_set(params, "limit", "500");
    json_decref(filter);
    apr_pool_destroy(trace_request.pool);
    return true;
}

static int reply_with(xp_api_request_t *request, const json_t *finding, const json_t *overview)
{
    xp_markdown_t page = xp_markdown_make(true, request->pool);
    const json_t *range = json_object_get(overview, "range");

    xp_markdown_line(&page, "# Finding: %s in %s\n", xp_json_string_at(finding, "kind"),
                     xp_markdown_location(&page, finding));
    xp_row_finding(&page, finding);
    xp_markdown_line(&page, "- From %s to %s", xp_markdown_time(&page, range, "after"),
                     xp_markdown_time(&page, range, "before"));
    xp_section_caveats(&page, overview);
    xp_section_write(&page, "Where it happened", json_object_get(overview, "endpoints"), ENDPOINTS,
                     xp_row_endpoint);
    xp_section_example(&page, request, xp_json_string_at(finding, "example"));
    return xp_reply_markdown(request, &page);
}

int xp_api_finding_report(xp_api_request_t *request)
{
    const char *id = xp_api_param(request, "id");
    apr_table_t *params = apr_table_copy(request->pool, request->params);
    const json_t *finding;
    size_t i;

    if (!select_traces(params, request, id)) {
        return OK;
    }
    xp_answer_t overview = xp_dispatch_ask(request, "/api/overview", params);

    if (overview.status != HTTP_OK) {
        return xp_reply_json(request, overview.status, json_incref(overview.json));
    }
    json_array_foreach(json_object_get(overview.json, "findings"), i, finding) {
        if (strcmp(xp_json_string_at(finding, "id"), id) == 0) {
            return reply_with(request, finding, overview.json);
        }
    }
    return xp_reply_error(request, HTTP_NOT_FOUND,
                          "No trace in this window has that finding. Try an earlier after.");
}
