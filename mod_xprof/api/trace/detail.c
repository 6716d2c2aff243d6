/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/routes.h"

#include <apr_strings.h>

#include "engine/protocol/traceparent.h"
#include "engine/trace/analysis/attribution.h"
#include "engine/trace/analysis/fingerprint.h"
#include "mod_xprof/api/trace/trace_request.h"
#include "mod_xprof/api/trace/render.h"

typedef struct {
    const xp_trace_t *trace;
    xp_attribution_t *attribution;
    /* Each frame's JSON is made once, and shared by all the stacks that have it. */
    json_t *names;
    json_t *places;
} view_t;

typedef json_t *render_t(const view_t *view, const void *element);

static json_t *list(const view_t *view, const apr_array_header_t *elements, render_t *render)
{
    json_t *array = json_array();

    for (int i = 0; i < elements->nelts; i++) {
        json_array_append_new(array, render(view, elements->elts + (size_t)i * elements->elt_size));
    }
    return array;
}

static json_t *text_or_null(const char *text)
{
    return xp_json_text(text[0] != '\0' ? text : NULL);
}

static json_t *frame_name(const view_t *view, const void *frame)
{
    (void)view;
    return xp_json_text(((const xp_trace_frame_t *)frame)->name);
}

static json_t *frame_place(const view_t *view, const void *element)
{
    const xp_trace_frame_t *frame = element;

    (void)view;
    return json_pack("[o I]", xp_json_text(frame->file), (json_int_t)frame->line);
}

static json_t *add_stack(json_t *event, const view_t *view, xp_stack_t stack)
{
    json_t *names = json_array();
    json_t *places = json_array();

    for (; stack != XP_STACK_NONE; stack = xp_trace_stack_parent(view->trace, stack)) {
        uint32_t frame = XP_AT(view->trace->nodes, stack, xp_trace_node_t)->frame;

        json_array_insert(names, 0, json_array_get(view->names, frame));
        json_array_insert(places, 0, json_array_get(view->places, frame));
    }
    json_object_set_new(event, "stack", names);
    json_object_set_new(event, "frames", places);
    return event;
}

static json_t *add_event(json_t *event, const view_t *view, int64_t start_us, int64_t duration_us,
                         xp_stack_t stack)
{
    xp_code_location_t location = xp_attribution_location(view->attribution, stack);

    json_object_set_new(event, "start_ms", xp_json_ms(start_us));
    json_object_set_new(event, "duration_ms", xp_json_ms(duration_us));
    return add_stack(xp_json_add_location(event, &location), view, stack);
}

static json_t *render_phase(const view_t *view, const void *element)
{
    const xp_trace_phase_t *phase = element;

    (void)view;
    return json_pack("{so so so}", "name", xp_json_text(phase->name), "start_ms",
                     xp_json_ms(phase->start_us), "duration_ms", xp_json_ms(phase->duration_us));
}

static json_t *describe_query(const xp_trace_call_t *call, apr_pool_t *pool)
{
    return json_pack("{so so so so sb}", "sql", xp_json_text(call->subject), "fingerprint",
                     xp_json_text(xp_fingerprint_sql(call, pool)), "driver",
                     xp_json_text(call->system), "error", text_or_null(call->error), "prepared",
                     call->prepared);
}

static json_t *describe_remote(const xp_trace_call_t *call)
{
    json_t *object = json_pack("{so so sI so}", "method", xp_json_text(call->operation), "url",
                               xp_json_text(call->subject), "status", (json_int_t)call->status,
                               "error", text_or_null(call->error));
    char span_id[XP_SPAN_ID_SIZE];

    xp_span_id_format(span_id, call->span_id);
    json_object_set_new(object, "span_id", xp_json_text(call->span_id != 0 ? span_id : NULL));
    if (call->system[0] != '\0') {
        json_object_set_new(object, "aws",
                            json_pack("{so so}", "service", xp_json_text(call->system), "operation",
                                      xp_json_text(call->detail)));
    }
    return object;
}

static json_t *describe_call(const xp_trace_call_t *call)
{
    return json_pack("{ss so so so so sI sI sI so}", "kind", xp_call_kinds[call->kind].name,
                     "system", xp_json_text(call->system), "operation",
                     xp_json_text(call->operation), "subject", xp_json_text(call->subject),
                     "detail", xp_json_text(call->detail), "status", (json_int_t)call->status,
                     "hits", (json_int_t)call->hits, "misses", (json_int_t)call->misses, "error",
                     text_or_null(call->error));
}

static json_t *render_call(const view_t *view, const xp_trace_call_t *call)
{
    const xp_call_kind_info_t *kind = &xp_call_kinds[call->kind];
    json_t *event;

    switch (kind->list) {
    case XP_LIST_QUERIES:
        event = describe_query(call, view->trace->pool);
        break;
    case XP_LIST_REMOTE:
        event = describe_remote(call);
        break;
    case XP_LIST_SPANS:
        event = json_pack("{ss so}", "kind", kind->name, "name", xp_json_text(call->subject));
        break;
    default:
        event = describe_call(call);
    }
    json_object_set_new(event, "unfinished", json_boolean(call->unfinished));
    return add_event(event, view, call->start_us, call->duration_us, call->stack);
}

/* Adds `queries`, `remote`, `spans`, `calls` and `summed`. */
static void add_calls(json_t *reply, const view_t *view)
{
    for (xp_call_list_t list = 0; list < XP_LIST_COUNT; list++) {
        json_object_set_new(reply, xp_call_list_name(list), json_array());
    }
    json_object_set_new(reply, "summed", json_array());
    for (int i = 0; i < view->trace->calls->nelts; i++) {
        const xp_trace_call_t *call = XP_AT(view->trace->calls, i, xp_trace_call_t);
        const char *list = xp_call_list_name(xp_call_kinds[call->kind].list);
        json_t *entry = render_call(view, call);

        if (call->summed > 0) {
            entry = json_pack("{ss sI sI so}", "list", list, "count", (json_int_t)call->summed,
                              "errors", (json_int_t)call->failures, "call", entry);
            list = "summed";
        }
        json_array_append_new(json_object_get(reply, list), entry);
    }
}

static json_t *render_error(const view_t *view, const void *element)
{
    const xp_trace_error_t *error = element;
    xp_code_location_t location;

    xp_attribution_error(&location, view->attribution, error);
    location.file = error->file;
    location.line = error->line;

    json_t *event = json_pack(
        "{so so sI sb sb sb so so}", "type", xp_json_text(error->type), "message",
        xp_json_text(error->message), "count", (json_int_t)(error->count > 0 ? error->count : 1),
        "silenced", error->silenced, "fatal", error->fatal, "handled", error->handled, "class",
        xp_json_text(error->class), "start_ms", xp_json_ms(error->start_us));
    return add_stack(xp_json_add_location(event, &location), view, error->stack);
}

static json_t *render_cut(const view_t *view, const void *element)
{
    const xp_trace_cut_t *cut = element;

    (void)view;
    return json_pack("{so sI}", "what", xp_json_text(cut->what), "count", (json_int_t)cut->count);
}

/* The values of a repeated name are joined by newlines. */
static json_t *render_pairs(const apr_array_header_t *pairs, bool keeps_repeats)
{
    json_t *object = json_object();

    for (int i = 0; i < pairs->nelts; i++) {
        const xp_trace_pair_t *pair = XP_AT(pairs, i, xp_trace_pair_t);
        const char *earlier = json_string_value(json_object_get(object, pair->name));
        json_t *value = xp_json_text(pair->value);

        /* php-cgi gives a variable twice if both its environment and httpd have it. */
        if (earlier != NULL && (keeps_repeats || strcmp(earlier, pair->value) != 0)) {
            json_t *joined = json_sprintf("%s\n%s", earlier, json_string_value(value));

            json_decref(value);
            value = joined;
        }
        json_object_set_new(object, pair->name, value);
    }
    return object;
}

static json_t *render_annotations(const apr_array_header_t *annotations)
{
    json_t *object = json_object();

    for (int i = 0; i < annotations->nelts; i++) {
        const xp_trace_annotation_t *note = XP_AT(annotations, i, xp_trace_annotation_t);
        json_t *value = note->type != XP_ANNOTATION_STRING
                            ? json_loads(note->value, JSON_DECODE_ANY, NULL)
                            : NULL;

        json_object_set_new(object, note->name, value != NULL ? value : xp_json_text(note->value));
    }
    return object;
}

static json_t *render_php(const xp_trace_t *trace, bool has_usage)
{
    static const char *const opcache[] = {"unknown", "on", "off", "full"};
    int64_t sampled_us = 0;

    if (trace->sapi[0] == '\0') {
        return json_null();
    }
    for (int i = 0; i < trace->samples->nelts; i++) {
        sampled_us += XP_AT(trace->samples, i, xp_trace_sample_t)->duration_us;
    }
    int64_t interval_us = trace->sample_interval_us;
    // clang-format off
    return json_pack("{so so so ss so so sI so sI so}",
        "sapi", xp_json_text(trace->sapi),
        "version", xp_json_text(trace->php_version),
        "script", xp_json_text(trace->script),
        "opcache", opcache[xp_clamp(trace->opcache, XP_OPCACHE_FULL)],
        "cpu_user_ms", has_usage ? xp_json_ms(trace->cpu_user_us) : json_null(),
        "cpu_system_ms", has_usage ? xp_json_ms(trace->cpu_system_us) : json_null(),
        "memory_limit", (json_int_t)trace->memory_limit,
        "sample_interval_ms", xp_json_ms(interval_us),
        "samples", (json_int_t)(interval_us > 0 ? (sampled_us + interval_us / 2) / interval_us : 0),
        "sampling_problem", xp_json_text(trace->sampling_problem));
    // clang-format on
}

static json_t *render_trace(const xp_trace_request_t *trace_request, xp_trace_t *trace)
{
    const xp_digest_t *digest = xp_digest_derive(trace);
    json_t *reply = xp_trace_request_summary(trace_request, &digest->summary);
    view_t view = {.trace = trace, .attribution = xp_attribution_create(trace)};

    view.names = list(&view, trace->frames, frame_name);
    view.places = list(&view, trace->frames, frame_place);
    // clang-format off
    json_object_update_new(reply, json_pack(
        "{so so so so sI sI sI so so so so s{so so so so} s{sI so} so so so so so}",
        "response_ms", xp_json_ms(digest->summary.response_us),
        "protocol", xp_json_text(trace->protocol),
        "user", xp_json_text(trace->user),
        "useragent", xp_json_text(trace->user_agent),
        "pid", (json_int_t)trace->pid,
        "bytes_in", (json_int_t)trace->bytes_in,
        "bytes_out", (json_int_t)trace->bytes_out,
        "labels", render_pairs(trace->labels, true),
        "annotations", render_annotations(trace->annotations),
        "php", render_php(trace, xp_summary_has_usage(&digest->summary)),
        "layers", xp_json_add_layers(json_object(), digest->summary.layer_us),
        "request",
            "get", render_pairs(trace->get, true),
            "post", render_pairs(trace->post, true),
            "cookie", render_pairs(trace->cookie, true),
            "server", render_pairs(trace->server, false),
        "response",
            "status", (json_int_t)trace->status,
            "headers", render_pairs(trace->headers, true),
        "phases", list(&view, trace->phases, render_phase),
        "errors", list(&view, trace->errors, render_error),
        "findings", xp_json_groups(digest, XP_GROUP_FINDING, trace->pool),
        "components", xp_json_groups(digest, XP_GROUP_COMPONENT, trace->pool),
        "cut", list(&view, trace->cuts, render_cut)));
    // clang-format on
    json_object_set_new(reply, "command", text_or_null(trace->command));
    json_object_set_new(reply, "job_problem", text_or_null(trace->job_problem));
    json_object_set_new(reply, "memory_growth", xp_json_memory_growth(&digest->summary));
    json_object_set_new(reply, "hooks", xp_json_groups(digest, XP_GROUP_HOOK, trace->pool));
    json_object_set_new(reply, "traceparent", text_or_null(trace->traceparent));
    json_object_set_new(reply, "parent_id", text_or_null(trace->parent_id));
    add_calls(reply, &view);
    json_decref(view.names);
    json_decref(view.places);
    return reply;
}

int xp_api_trace_get(xp_api_request_t *request)
{
    xp_trace_request_t trace_request;
    xp_trace_t *trace;

    if (!xp_trace_request_open(&trace_request, request) ||
        !xp_trace_request_load(&trace, &trace_request)) {
        return OK;
    }
    return xp_trace_request_reply(&trace_request, render_trace(&trace_request, trace));
}
