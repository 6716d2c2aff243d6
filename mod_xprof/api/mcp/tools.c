/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/mcp/tools.h"

#include <apr_strings.h>

#include "mod_xprof/api/mcp/answers.h"
#include "mod_xprof/dispatch.h"

/* An argument of a tool. It becomes the route's parameter of the same name. */
typedef struct {
    const char *name;
    const char *description;
    const char *fallback;       /* Used when the client gives none. */
    const char *const *choices; /* Ends with NULL. */
    bool is_required;
} argument_t;

#define CHOICES(...)                                                                               \
    .choices = (const char *const[])                                                               \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

static const argument_t FILTER = {
    "filter", .description =
                  "Which traces, such as: endpoint = \"GET /cart\" AND duration > 500ms; failed; "
                  "http.status >= 500; finding = n-plus-one; component = \"woocommerce\"; "
                  "http.url contains \"checkout\". A URL or a trace's id needs no key."};
static const argument_t AFTER = {
    "after", "The window's start, such as \"2 hours ago\" or \"2026-03-01T14:00Z\".",
    .fallback = "1 hour ago"};
static const argument_t SINCE = {"after", .description = "How far back, such as \"2 days ago\"."};
static const argument_t BEFORE = {"before", .description = "The window's end. By default, now."};
static const argument_t ORIGIN = {"origin", "Web requests, or commands and queue jobs.", "http",
                                  CHOICES("http", "job", "all")};
static const argument_t SORT = {"sort", "The newest first, or the longest.", "start",
                                CHOICES("start", "duration")};
static const argument_t CURSOR = {"cursor", .description = "From the previous answer."};
static const argument_t BASE_FILTER = {"base_filter", .description = "The baseline's filter."};
static const argument_t BASE_AFTER = {"base_after", .description = "The baseline's start."};
static const argument_t BASE_BEFORE = {"base_before", .description = "The baseline's end."};
static const argument_t KIND = {"kind", "What the id names.",
                                CHOICES("trace", "finding", "deploy", "incident"),
                                .is_required = true};
static const argument_t ID = {"id", "An id from another tool's answer.", .is_required = true};

#define SELECTION &FILTER, &AFTER, &BEFORE, &ORIGIN
#define ARGUMENTS(...) ((const argument_t *const[]){__VA_ARGS__, NULL})
#define ROWS "15"

typedef struct {
    const char *name;
    const char *description;
    const argument_t *const *arguments;
    const char *path;          /* NULL for a report, whose path its arguments make. */
    xp_answer_writer_t *write; /* NULL if the route answers in Markdown itself. */
} tool_t;

static const tool_t TOOLS[] = {
    {"overview",
     "Start here. Where a PHP site's time went: totals, the costliest findings with their file and "
     "line, endpoints, errors, queries and plugins.",
     ARGUMENTS(SELECTION), "/api/overview", xp_answer_overview},
    {"search_traces", "List single requests or jobs, with the ids that the report tool takes.",
     ARGUMENTS(SELECTION, &SORT, &CURSOR), "/api/traces", xp_answer_traces},
    {"report",
     "Explain one thing: what was slow or failed, why, and in which file and line. The window "
     "applies to findings only.",
     ARGUMENTS(&KIND, &ID, &AFTER, &BEFORE, &ORIGIN), NULL, NULL},
    {"hot_functions", "The functions in which the chosen traces spent most time, waits included.",
     ARGUMENTS(SELECTION), "/api/hot-functions", xp_answer_hot_functions},
    {"compare",
     "The code that made the chosen traces slower or faster than a baseline. Give at least one "
     "base_ argument. To compare across a moment T, give after=T and base_before=T.",
     ARGUMENTS(SELECTION, &BASE_FILTER, &BASE_AFTER, &BASE_BEFORE), "/api/differences",
     xp_answer_differences},
    {"deploys", "When the site's code changed, and whether each change made it slower or fail.",
     ARGUMENTS(&SINCE, &BEFORE), "/api/deploys", xp_answer_deploys},
    {"incidents",
     "What broke and why: slowdowns, failures, new errors, a lack of workers, and stopped jobs.",
     ARGUMENTS(&SINCE, &BEFORE), "/api/incidents", xp_answer_incidents},
    {"running_now", "What runs at this moment, where it is, and what it waits for.",
     ARGUMENTS(NULL), "/api/inflight", xp_answer_inflight},
};

#define TOOL_COUNT (sizeof TOOLS / sizeof *TOOLS)

static json_t *describe_argument(const argument_t *argument)
{
    json_t *schema = json_pack("{ss ss ss*}", "type", "string", "description",
                               argument->description, "default", argument->fallback);

    if (argument->choices != NULL) {
        json_t *choices = json_array();

        for (const char *const *choice = argument->choices; *choice != NULL; choice++) {
            json_array_append_new(choices, json_string(*choice));
        }
        json_object_set_new(schema, "enum", choices);
    }
    return schema;
}

static json_t *describe_tool(const tool_t *tool)
{
    json_t *properties = json_object();
    json_t *required = json_array();

    for (const argument_t *const *argument = tool->arguments; *argument != NULL; argument++) {
        json_object_set_new(properties, (*argument)->name, describe_argument(*argument));
        if ((*argument)->is_required) {
            json_array_append_new(required, json_string((*argument)->name));
        }
    }
    // clang-format off
    return json_pack("{ss ss s{ss so so sb} s{sb sb}}",
        "name", tool->name,
        "description", tool->description,
        "inputSchema",
            "type", "object",
            "properties", properties,
            "required", required,
            "additionalProperties", false,
        "annotations",
            "readOnlyHint", true,
            "openWorldHint", false);
    // clang-format on
}

json_t *xp_mcp_tools(void)
{
    json_t *tools = json_array();

    for (size_t i = 0; i < TOOL_COUNT; i++) {
        json_array_append_new(tools, describe_tool(&TOOLS[i]));
    }
    return tools;
}

/* Assistants often send an id or a Unix time as a number. */
static const char *value_of(const json_t *given, const argument_t *argument, apr_pool_t *pool)
{
    if (json_is_integer(given)) {
        return apr_psprintf(pool, "%" APR_INT64_T_FMT, (int64_t)json_integer_value(given));
    }
    return json_string_length(given) > 0 ? json_string_value(given) : argument->fallback;
}

/** @return NULL, or what is wrong */
static const char *check_value(const char *value, const argument_t *argument, apr_pool_t *pool)
{
    const char *choices = "";

    if (value == NULL) {
        return argument->is_required ? apr_pstrcat(pool, argument->name, " is missing.", NULL)
                                     : NULL;
    }
    for (const char *const *choice = argument->choices; choice && *choice; choice++) {
        if (strcmp(value, *choice) == 0) {
            return NULL;
        }
        choices = apr_pstrcat(pool, choices, *choices ? ", " : "", *choice, NULL);
    }
    return *choices ? apr_psprintf(pool, "%s must be one of: %s.", argument->name, choices) : NULL;
}

/** @return NULL, or what is wrong */
static const char *read_arguments(apr_table_t *params, const tool_t *tool, const json_t *arguments,
                                  apr_pool_t *pool)
{
    const char *names = "";
    size_t known = 0;

    for (const argument_t *const *each = tool->arguments; *each != NULL; each++) {
        const json_t *given = json_object_get(arguments, (*each)->name);
        const char *value = value_of(given, *each, pool);
        const char *problem = check_value(value, *each, pool);

        if (given && !json_is_string(given) && !json_is_integer(given) && !json_is_null(given)) {
            return apr_pstrcat(pool, (*each)->name, " must be a string.", NULL);
        }
        if (problem != NULL) {
            return problem;
        }
        if (value != NULL) {
            apr_table_setn(params, (*each)->name, value);
        }
        known += given != NULL;
        names = apr_pstrcat(pool, names, *names ? ", " : "", (*each)->name, NULL);
    }
    return known < json_object_size(arguments)
               ? apr_psprintf(pool, "An argument is unknown. This tool takes: %s.",
                              *names ? names : "none")
               : NULL;
}

static json_t *text_result(const char *text, bool is_error)
{
    return json_pack("{s[{ss so}] sb}", "content", "type", "text", "text", xp_json_text(text),
                     "isError", is_error);
}

static json_t *run_tool(xp_api_request_t *request, const tool_t *tool, const json_t *arguments)
{
    xp_markdown_t page = xp_markdown_make(false, request->pool);
    apr_table_t *params = apr_table_make(request->pool, 8);
    const char *problem = read_arguments(params, tool, arguments, request->pool);

    if (problem != NULL) {
        return text_result(problem, true);
    }
    const char *path = tool->path != NULL ? tool->path
                                          : apr_psprintf(request->pool, "/api/%ss/%s/report",
                                                         apr_table_get(params, "kind"),
                                                         apr_table_get(params, "id"));

    apr_table_setn(params, "limit", ROWS);
    xp_answer_t answer = xp_dispatch_ask(request, path, params);

    if (answer.status != HTTP_OK) {
        return text_result(xp_json_string_at(answer.json, "message"), true);
    }
    if (tool->write == NULL) {
        return text_result(answer.text, false);
    }
    tool->write(&page, answer.json);
    return text_result(xp_markdown_finish(&page), false);
}

json_t *xp_mcp_call(xp_api_request_t *request, const char *name, json_t *arguments)
{
    for (size_t i = 0; i < TOOL_COUNT; i++) {
        if (strcmp(TOOLS[i].name, name) == 0) {
            return run_tool(request, &TOOLS[i], arguments);
        }
    }
    return NULL;
}
