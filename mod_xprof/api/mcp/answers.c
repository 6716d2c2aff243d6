/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/mcp/answers.h"

#include <apr_strings.h>

#include "mod_xprof/api/report/sections.h"

enum {
    OVERVIEW_ROWS = 5
};

void xp_answer_overview(xp_markdown_t *page, const json_t *reply)
{
    const json_t *range = json_object_get(reply, "range");
    const json_t *totals = json_object_get(reply, "totals");

    xp_markdown_line(page, "# From %s to %s\n", xp_markdown_time(page, range, "after"),
                     xp_markdown_time(page, range, "before"));
    xp_markdown_line(page, "- %s, %.0f failed, p50 %s, p95 %s, p99 %s",
                     xp_markdown_count(page, totals, "count", "run", "runs"),
                     xp_member_number(totals, "errors"), xp_markdown_ms(page, totals, "p50_ms"),
                     xp_markdown_ms(page, totals, "p95_ms"),
                     xp_markdown_ms(page, totals, "p99_ms"));
    xp_section_layers(page, totals);
    xp_section_caveats(page, reply);
    xp_section_write(page, "Findings", json_object_get(reply, "findings"), OVERVIEW_ROWS + 3,
                     xp_row_finding);
    xp_section_write(page, "Endpoints", json_object_get(reply, "endpoints"), OVERVIEW_ROWS,
                     xp_row_endpoint);
    xp_section_groups(page, reply, OVERVIEW_ROWS - 2);
}

static const char *request_line(const xp_markdown_t *page, const json_t *request)
{
    return xp_markdown_data(page, apr_pstrcat(page->pool, xp_json_string_at(request, "method"), " ",
                                              xp_json_string_at(request, "url"), NULL));
}

static void write_trace(xp_markdown_t *page, const json_t *trace)
{
    const char *outcome =
        json_is_integer(json_object_get(trace, "exit_code")) ? "exit_code" : "status";
    const char *findings = "";
    const json_t *kind;
    size_t i;

    json_array_foreach(json_object_get(trace, "finding_kinds"), i, kind) {
        findings = apr_pstrcat(page->pool, findings, ", ", json_string_value(kind), NULL);
    }
    xp_markdown_line(page, "- %s at %s: %s, %s %.0f, %s, %s%s", xp_json_string_at(trace, "id"),
                     xp_markdown_time(page, trace, "start"), request_line(page, trace), outcome,
                     xp_member_number(trace, outcome), xp_markdown_ms(page, trace, "duration_ms"),
                     xp_markdown_count(page, trace, "db_count", "query", "queries"), findings);
}

static void write_list(xp_markdown_t *page, const json_t *reply, const char *key, const char *title,
                       xp_row_writer_t *write_row)
{
    const json_t *rows = json_object_get(reply, key);

    xp_markdown_line(page, "# %s%s\n", title, json_array_size(rows) > 0 ? "" : ": none");
    xp_section_caveats(page, reply);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        write_row(page, json_array_get(rows, i));
    }
}

void xp_answer_traces(xp_markdown_t *page, const json_t *reply)
{
    write_list(page, reply, "traces", "Traces", write_trace);
    if (json_is_string(json_object_get(reply, "next"))) {
        xp_markdown_line(page, "\nFor more, pass the cursor %s", xp_json_string_at(reply, "next"));
    }
}

void xp_answer_hot_functions(xp_markdown_t *page, const json_t *reply)
{
    write_list(page, reply, "functions",
               apr_pstrcat(page->pool, "Mean time in ",
                           xp_markdown_count(page, reply, "requests", "run", "runs"), NULL),
               xp_row_hot_function);
}

void xp_answer_differences(xp_markdown_t *page, const json_t *reply)
{
    write_list(page, reply, "differences",
               apr_psprintf(page->pool, "Changes in mean time, from a baseline of %s to %s",
                            xp_markdown_count(page, reply, "base_requests", "run", "runs"),
                            xp_markdown_count(page, reply, "requests", "run", "runs")),
               xp_row_difference);
}

static void write_running(xp_markdown_t *page, const json_t *request)
{
    const json_t *activity = json_object_get(request, "activity");
    const json_t *cause = json_object_get(request, "cause");

    xp_markdown_line(page, "- %s, for %s, in phase %s", request_line(page, request),
                     xp_markdown_ms(page, request, "elapsed_ms"),
                     xp_json_string_at(request, "phase"));
    if (json_is_object(cause)) {
        xp_markdown_line(page, "  - Where: %s, as of %s ago", xp_markdown_location(page, cause),
                         xp_markdown_ms(page, request, "stack_age_ms"));
    }
    if (json_is_object(activity)) {
        xp_markdown_line(
            page, "  - Waiting for %s (%s): %s", xp_markdown_ms(page, activity, "elapsed_ms"),
            xp_json_string_at(activity, "kind"), xp_markdown_member(page, activity, "detail"));
    }
}

void xp_answer_inflight(xp_markdown_t *page, const json_t *reply)
{
    write_list(page, reply, "requests", "Running now, oldest first", write_running);
}

static void write_deploy(xp_markdown_t *page, const json_t *deploy)
{
    const char *message = xp_json_string_at(deploy, "message");

    xp_markdown_line(page, "- Deploy %s at %s: %s. %s", xp_json_string_at(deploy, "id"),
                     xp_markdown_time(page, deploy, "time"),
                     xp_markdown_member(page, deploy, "description"),
                     message[0] != '\0' ? message : "Its report has the verdict so far.");
}

void xp_answer_deploys(xp_markdown_t *page, const json_t *reply)
{
    write_list(page, reply, "deploys", "Deploys, newest first", write_deploy);
}

void xp_answer_incidents(xp_markdown_t *page, const json_t *reply)
{
    write_list(page, reply, "incidents", "Incidents, newest first", xp_row_incident);
}
