/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the trace that made a request, and those that served its calls, by their traceparent. */
#include "mod_xprof/api/trace/routes.h"

#include <apr_strings.h>

#include "engine/protocol/traceparent.h"
#include "mod_xprof/api/trace/trace_request.h"

#define CLOCK_SKEW_US apr_time_from_sec(300)
#define LONGEST_CALLER_US apr_time_from_sec(3600)

/* A client may send one traceparent with all its requests. */
#define MAX_VISITED 2000

typedef struct {
    const xp_trace_request_t *trace_request;
    const xp_trace_t *trace;
    char id[XP_TRACE_ID_TEXT_SIZE];
    json_t *links;
    int visited;
} search_t;

static bool add_if_linked(xp_subject_t *subject, void *context)
{
    search_t *search = context;
    const xp_summary_t *other = subject->summary;
    char id[XP_TRACE_ID_TEXT_SIZE];

    xp_trace_id_format(id, &other->id);
    if (xp_span_id_is_from(other->parent_id, search->id)) {
        json_t *callee = xp_trace_request_summary(search->trace_request, other);

        json_object_set_new(callee, "parent_id", xp_json_text(other->parent_id));
        json_array_insert_new(json_object_get(search->links, "callees"), 0, callee);
    } else if (xp_span_id_is_from(search->trace->parent_id, id)) {
        json_object_set_new(search->links, "caller",
                            xp_trace_request_summary(search->trace_request, other));
    }
    return ++search->visited < MAX_VISITED;
}

static apr_status_t find_links(search_t *search)
{
    const xp_trace_request_t *trace_request = search->trace_request;
    const xp_trace_t *trace = search->trace;
    apr_pool_t *pool = trace_request->request->pool;
    int64_t before_us = trace->parent_id[0] != '\0' ? LONGEST_CALLER_US : CLOCK_SKEW_US;
    xp_scan_t scan = {
        .selection = {.after_us = xp_clamp(trace->start_us - before_us, XP_NO_END_US),
                      .before_us = xp_clamp(trace->start_us + trace->duration_us + CLOCK_SKEW_US,
                                            XP_NO_END_US),
                      .origin = XP_ANY_ORIGIN},
        .visit = add_if_linked,
        .context = search};
    xp_problem_t problem;

    if (trace->traceparent[0] == '\0' ||
        !xp_filter_parse(
            &scan.selection.filter, &problem,
            apr_pstrcat(pool, "traceparent = ", xp_filter_quote(trace->traceparent, pool), NULL),
            NULL, pool)) {
        return APR_SUCCESS;
    }
    apr_status_t rv = trace_request->store->scan(trace_request->reader, &scan);

    json_object_set_new(
        search->links, "incomplete",
        json_boolean(rv == APR_TIMEUP || scan.incomplete || search->visited >= MAX_VISITED));
    return rv == APR_TIMEUP ? APR_SUCCESS : rv;
}

int xp_api_trace_links(xp_api_request_t *request)
{
    xp_trace_request_t trace_request;
    xp_trace_t *trace;

    if (!xp_trace_request_open(&trace_request, request) ||
        !xp_trace_request_load(&trace, &trace_request)) {
        return OK;
    }
    search_t search = {.trace_request = &trace_request,
                       .trace = trace,
                       .links = json_pack("{sn s[] sb}", "caller", "callees", "incomplete", false)};

    xp_trace_sanitize(trace);
    xp_trace_id_format(search.id, &trace->id);
    if (!xp_trace_request_check(&trace_request, find_links(&search))) {
        json_decref(search.links);
        return OK;
    }
    return xp_trace_request_reply(&trace_request, search.links);
}
