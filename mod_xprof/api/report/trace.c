/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/report/routes.h"

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/trace/analysis/attribution.h"
#include "engine/trace/totals/merge.h"
#include "mod_xprof/api/report/sections.h"
#include "mod_xprof/api/trace/render.h"
#include "mod_xprof/api/trace/trace_request.h"

enum {
    ROWS = 5,
    FINDINGS = 6,
    MIN_VALUE_LENGTH = 3
};

/* The stack of the longest call from the finding's place, outermost first. */
static json_t *stack_of(const json_t *finding, const xp_trace_t *trace,
                        const xp_attribution_t *attribution)
{
    const xp_trace_call_t *longest = NULL;
    json_t *names = json_array();

    for (int i = 0; i < trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(trace->calls, i, xp_trace_call_t);
        xp_code_location_t place = xp_attribution_location(attribution, call->stack);

        if ((double)place.line == xp_member_number(finding, "line") &&
            strcmp(place.file, xp_json_string_at(finding, "file")) == 0 &&
            (longest == NULL || call->duration_us > longest->duration_us)) {
            longest = call;
        }
    }
    for (xp_stack_t stack = longest ? longest->stack : XP_STACK_NONE; stack != XP_STACK_NONE;
         stack = xp_trace_stack_parent(trace, stack)) {
        json_array_insert_new(names, 0, xp_json_text(xp_trace_stack_frame(trace, stack)->name));
    }
    return names;
}

static bool has_word(const char *text, const char *word, size_t length)
{
    for (const char *at = text; (at = memmem(at, strlen(at), word, length)) != NULL; at++) {
        if ((at == text || !xp_is_word_byte(at[-1])) && !xp_is_word_byte(at[length])) {
            return true;
        }
    }
    return false;
}

static bool is_request_value(const xp_trace_t *trace, const char *endpoint, const char *word,
                             size_t length)
{
    const apr_array_header_t *lists[] = {trace->get, trace->post, trace->cookie};

    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++) {
        for (int i = 0; i < lists[list]->nelts; i++) {
            if (has_word(XP_AT(lists[list], i, xp_trace_pair_t)->value, word, length)) {
                return true;
            }
        }
    }
    return has_word(trace->user, word, length) ||
           (has_word(trace->url, word, length) && !has_word(endpoint, word, length));
}

/* A fingerprint lacks quoted values and numbers, but an application may quote nothing. */
static void hide_request_values(json_t *error, const xp_trace_t *trace, const char *endpoint)
{
    xp_buffer_t *hidden = xp_buffer_create(trace->pool);
    size_t length;

    for (const char *at = xp_json_string_at(error, "fingerprint"); *at != '\0'; at += length) {
        for (length = 1; xp_is_word_byte(*at) && xp_is_word_byte(at[length]);) {
            length++;
        }
        if (length >= MIN_VALUE_LENGTH && is_request_value(trace, endpoint, at, length)) {
            xp_buffer_char(hidden, '?');
        } else {
            xp_buffer_append(hidden, at, length);
        }
    }
    if (hidden->length > 0) {
        json_object_set_new(error, "fingerprint", xp_json_bytes(hidden->data, hidden->length));
    }
}

static json_t *lists_of(const xp_trace_t *trace, const xp_digest_t *digest)
{
    const xp_attribution_t *attribution = xp_attribution_create(trace);
    json_t *lists = json_object();
    json_t *row;
    size_t i;

    for (const xp_group_list_t *list = xp_group_lists; list->name != NULL; list++) {
        json_object_set_new(lists, list->name, xp_json_groups(digest, list->kind, trace->pool));
    }
    json_array_foreach(json_object_get(lists, "findings"), i, row) {
        json_object_set_new(row, "stack", stack_of(row, trace, attribution));
    }
    json_array_foreach(json_object_get(lists, "errors"), i, row) {
        hide_request_values(row, trace, digest->summary.endpoint);
    }
    return lists;
}

static void write_summary(xp_markdown_t *page, const xp_trace_t *trace, const xp_summary_t *summary)
{
    json_t *facts = xp_json_add_layers(xp_json_summary(summary), summary->layer_us);

    xp_markdown_line(page, "# %s took %s\n", xp_markdown_member(page, facts, "endpoint"),
                     xp_markdown_ms(page, facts, "duration_ms"));
    xp_markdown_line(page, "- Trace %s, at %s", xp_json_string_at(facts, "id"),
                     xp_markdown_time(page, facts, "start"));
    if (json_is_integer(json_object_get(facts, "exit_code"))) {
        xp_markdown_line(page, "- Exit code %.0f", xp_member_number(facts, "exit_code"));
    } else if (summary->status > 0) {
        xp_markdown_line(page, "- Status %d", (int)summary->status);
    }
    xp_section_layers(page, facts);
    if (xp_member_number(facts, "memory") > 0) {
        xp_markdown_line(page, "- PHP %s: %s of CPU, %.1f MiB of memory, %s",
                         xp_markdown_data(page, trace->php_version),
                         xp_markdown_ms(page, facts, "cpu_ms"),
                         xp_member_number(facts, "memory") / (1 << 20),
                         xp_markdown_count(page, facts, "db_count", "query", "queries"));
    }
    if (summary->partial) {
        xp_markdown_line(page, "- The trace is partial: its process died, or part of it was lost.");
    }
    json_decref(facts);
}

int xp_api_trace_report(xp_api_request_t *request)
{
    xp_markdown_t page = xp_markdown_make(true, request->pool);
    xp_trace_request_t trace_request;
    xp_trace_t *trace;

    if (!xp_trace_request_open(&trace_request, request) ||
        !xp_trace_request_load(&trace, &trace_request)) {
        return OK;
    }
    const xp_digest_t *digest = xp_digest_derive(trace);
    json_t *lists = lists_of(trace, digest);
    json_t *functions =
        xp_json_hot_functions(xp_merge_timeline(trace, trace->pool), ROWS, trace->pool);

    write_summary(&page, trace, &digest->summary);
    xp_section_write(&page, "Findings", json_object_get(lists, "findings"), FINDINGS,
                     xp_row_finding);
    xp_section_groups(&page, lists, ROWS);
    xp_section_write(&page, "Functions, by sampled time", functions, ROWS, xp_row_hot_function);
    json_decref(lists);
    json_decref(functions);
    apr_pool_destroy(trace_request.pool);
    return xp_reply_markdown(request, &page);
}
