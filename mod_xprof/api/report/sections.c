/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/report/sections.h"

#include <apr_strings.h>

#include "mod_xprof/dispatch.h"

void xp_section_write(xp_markdown_t *page, const char *title, const json_t *rows, size_t limit,
                      xp_row_writer_t *write_row)
{
    if (json_array_size(rows) > 0) {
        xp_markdown_line(page, "\n## %s\n", title);
    }
    for (size_t i = 0; i < json_array_size(rows) && i < limit; i++) {
        write_row(page, json_array_get(rows, i));
    }
}

/* Only rows that add up many traces have a count of traces. */
static const char *in_traces(const xp_markdown_t *page, const json_t *row)
{
    return json_object_get(row, "traces")
               ? apr_pstrcat(page->pool, " in ",
                             xp_markdown_count(page, row, "traces", "trace", "traces"), NULL)
               : "";
}

static void write_callers(xp_markdown_t *page, const json_t *stack)
{
    enum {
        INNERMOST = 10
    };
    size_t depth = json_array_size(stack);
    const char *names = depth > INNERMOST ? "… > " : "";

    for (size_t i = depth > INNERMOST ? depth - INNERMOST : 0; i < depth; i++) {
        names = apr_pstrcat(page->pool, names, json_string_value(json_array_get(stack, i)),
                            i + 1 < depth ? " > " : "", NULL);
    }
    if (depth > 0) {
        xp_markdown_line(page, "  - Stack: %s", xp_markdown_data(page, names));
    }
}

void xp_row_finding(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(page, "- **%s**, costs %s%s: %s", xp_json_string_at(row, "kind"),
                     xp_markdown_ms(page, row, "cost_ms"), in_traces(page, row),
                     xp_markdown_member(page, row, "message"));
    if (xp_json_string_at(row, "file")[0] != '\0') {
        xp_markdown_line(page, "  - Where: %s", xp_markdown_location(page, row));
    }
    if (xp_json_string_at(row, "subject")[0] != '\0') {
        xp_markdown_line(page, "  - What: %s", xp_markdown_member(page, row, "subject"));
    }
    write_callers(page, json_object_get(row, "stack"));
    if (json_object_get(row, "traces")) {
        xp_markdown_line(page, "  - Finding %s, example trace %s", xp_json_string_at(row, "id"),
                         xp_json_string_at(row, "example"));
    }
}

void xp_row_endpoint(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(page, "- %s: %s, %.0f failed, p50 %s, p95 %s, %s in all; example trace %s",
                     xp_markdown_member(page, row, "endpoint"),
                     xp_markdown_count(page, row, "count", "run", "runs"),
                     xp_member_number(row, "errors"), xp_markdown_ms(page, row, "p50_ms"),
                     xp_markdown_ms(page, row, "p95_ms"), xp_markdown_ms(page, row, "total_ms"),
                     xp_json_string_at(row, "example"));
}

static const char *spent_in(const xp_markdown_t *page, const json_t *row)
{
    return strcmp(xp_json_string_at(row, "spent_in"), xp_json_string_at(row, "function")) != 0
               ? apr_pstrcat(page->pool, ", most of all in ",
                             xp_markdown_member(page, row, "spent_in"), NULL)
               : "";
}

void xp_row_hot_function(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(page, "- %s: %s%s", xp_markdown_ms(page, row, "time_ms"),
                     xp_markdown_location(page, row), spent_in(page, row));
}

void xp_row_difference(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(page, "- From %s to %s: %s%s", xp_markdown_ms(page, row, "before_ms"),
                     xp_markdown_ms(page, row, "after_ms"), xp_markdown_location(page, row),
                     spent_in(page, row));
}

/* The message as it was raised may quote a visitor's values. Its fingerprint does not. */
static void write_error(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(page, "- %s, %s%s: %s from %s", xp_markdown_member(page, row, "type"),
                     xp_markdown_count(page, row, "count", "time", "times"), in_traces(page, row),
                     xp_markdown_member(page, row, "fingerprint"), xp_markdown_location(page, row));
}

static void write_calls(xp_markdown_t *page, const json_t *row, const char *name_key)
{
    double failed = xp_member_number(row, "errors");

    xp_markdown_line(page, "- %s, %s%s: %s from %s", xp_markdown_ms(page, row, "time_ms"),
                     xp_markdown_count(page, row, "count", "call", "calls"),
                     failed > 0 ? apr_psprintf(page->pool, ", %.0f failed", failed) : "",
                     xp_markdown_member(page, row, name_key), xp_markdown_location(page, row));
}

static void write_statement(xp_markdown_t *page, const json_t *row)
{
    write_calls(page, row, "fingerprint");
}

static void write_host(xp_markdown_t *page, const json_t *row)
{
    write_calls(page, row, "host");
}

static void write_call(xp_markdown_t *page, const json_t *row)
{
    write_calls(page, row, "name");
}

static void write_hook(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(page, "- %s: %s %s runs %s", xp_markdown_ms(page, row, "time_ms"),
                     xp_json_string_at(row, "kind"), xp_markdown_member(page, row, "name"),
                     xp_markdown_location(page, row));
}

static void write_component(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(page, "- %s, %s: %s (%s)", xp_markdown_ms(page, row, "time_ms"),
                     xp_markdown_count(page, row, "queries", "query", "queries"),
                     xp_markdown_member(page, row, "name"), xp_json_string_at(row, "kind"));
}

void xp_section_groups(xp_markdown_t *page, const json_t *lists, size_t limit)
{
    static const struct {
        const char *title;
        const char *key;
        xp_row_writer_t *write_row;
    } sections[] = {
        {"Errors", "errors", write_error},
        {"Queries", "statements", write_statement},
        {"Remote hosts", "remote_hosts", write_host},
        {"Other calls", "calls", write_call},
        {"Hooks and templates", "hooks", write_hook},
        {"Plugins and packages", "components", write_component},
    };

    for (size_t i = 0; i < sizeof sections / sizeof *sections; i++) {
        xp_section_write(page, sections[i].title, json_object_get(lists, sections[i].key), limit,
                         sections[i].write_row);
    }
}

void xp_section_layers(xp_markdown_t *page, const json_t *layers)
{
    static const char *const names[][2] = {
        {"php_ms", "PHP"},       {"db_ms", "database"},  {"cache_ms", "cache"},
        {"remote_ms", "remote"}, {"wait_ms", "waiting"}, {"httpd_ms", "httpd"},
    };
    const char *list = "";

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (xp_member_number(layers, names[i][0]) >= 0.05) {
            list = apr_pstrcat(page->pool, list, *list ? ", " : "", names[i][1], " ",
                               xp_markdown_ms(page, layers, names[i][0]), NULL);
        }
    }
    if (*list) {
        xp_markdown_line(page, "- Time: %s", list);
    }
}

void xp_section_caveats(xp_markdown_t *page, const json_t *reply)
{
    if (json_is_true(json_object_get(reply, "sampled"))) {
        xp_markdown_line(page, "- These figures are estimates, from a share of the traces.");
    }
    if (json_is_true(json_object_get(reply, "incomplete"))) {
        xp_markdown_line(page, "- Some traces of this window are missing.");
    }
    if (json_object_get(reply, "widened")) {
        xp_markdown_line(page, "- Redaction removes part of the search term, so more may match.");
    }
}

void xp_section_example(xp_markdown_t *page, xp_api_request_t *request, const char *trace_id)
{
    xp_answer_t example = xp_dispatch_ask(
        request, apr_pstrcat(page->pool, "/api/traces/", trace_id, "/report", NULL), NULL);

    xp_markdown_line(page, "%s", "");
    if (example.status == HTTP_OK) {
        xp_markdown_nest(page, example.text);
    } else {
        xp_markdown_line(page, "There is no example. %s",
                         xp_json_string_at(example.json, "message"));
    }
}

void xp_row_cause(xp_markdown_t *page, const json_t *row)
{
    const json_t *cause = json_object_get(row, "cause");

    if (json_is_object(cause)) {
        xp_markdown_line(page, "  - Where: %s", xp_markdown_location(page, cause));
    }
}

void xp_row_incident(xp_markdown_t *page, const json_t *row)
{
    xp_markdown_line(
        page, "- Incident %s (%s), from %s to %s: %s", xp_json_string_at(row, "id"),
        xp_json_string_at(row, "kind"), xp_markdown_time(page, row, "start"),
        json_is_number(json_object_get(row, "end")) ? xp_markdown_time(page, row, "end") : "now",
        xp_markdown_member(page, row, "message"));
    xp_row_cause(page, row);
}
