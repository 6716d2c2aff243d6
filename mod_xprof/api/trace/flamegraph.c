/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/routes.h"

#include <apr_strings.h>

#include "engine/trace/totals/differences.h"
#include "engine/trace/totals/merge.h"
#include "mod_xprof/api/profile_reply.h"
#include "mod_xprof/api/trace/render.h"
#include "mod_xprof/api/trace/trace_request.h"

enum {
    DEFAULT_ROWS = 20,
    MAX_ROWS = 500,
};

static bool read_options(xp_output_options_t *options, xp_api_request_t *request)
{
    *options = (xp_output_options_t){.output = XP_OUTPUT_HTML};

    const char *message = xp_api_output_options(options, request);
    if (message != NULL) {
        xp_reply_error(request, HTTP_BAD_REQUEST, "%s", message);
    }
    return message == NULL;
}

int xp_api_trace_profile(xp_api_request_t *request)
{
    xp_output_options_t options;
    xp_trace_request_t trace_request;
    xp_trace_t *trace;
    char id[XP_TRACE_ID_TEXT_SIZE];

    if (!read_options(&options, request) || !xp_trace_request_open(&trace_request, request) ||
        !xp_trace_request_load(&trace, &trace_request)) {
        return OK;
    }
    xp_profile_t *profile = xp_merge_timeline(trace, request->pool);
    xp_profile_describe(profile)->title =
        apr_pstrcat(request->pool, trace->method, " ", trace->url, NULL);
    xp_trace_id_format(id, &trace->id);
    apr_pool_destroy(trace_request.pool);
    return xp_reply_profile_as(request, profile, &options,
                               apr_pstrcat(request->pool, "trace-", id, NULL));
}

static bool wants_comparison(const xp_api_request_t *request)
{
    return xp_api_param(request, "base_filter") != NULL ||
           xp_api_param(request, "base_after") != NULL ||
           xp_api_param(request, "base_before") != NULL;
}

/* With one bound given, the other is open: `after=T&base_before=T` compares across T. */
static bool select_base(xp_selection_t *base, const xp_trace_request_t *trace_request)
{
    *base = trace_request->selection;
    if (xp_api_param(trace_request->request, "base_after") != NULL ||
        xp_api_param(trace_request->request, "base_before") != NULL) {
        base->after_us = 0;
        base->before_us = XP_NO_END_US;
    }
    return xp_trace_request_select(base, trace_request, "base_") &&
           xp_trace_request_limit_to_site(base, trace_request->request);
}

static bool merge(xp_profile_t *profile, const xp_trace_request_t *trace_request,
                  const xp_selection_t *selection, const char *count_header)
{
    xp_api_request_t *request = trace_request->request;

    if (!xp_trace_request_check(trace_request, trace_request->store->merge(
                                                   profile, trace_request->reader, selection))) {
        return false;
    }
    xp_merge_note_gaps(profile, false, xp_trace_request_has_gap(trace_request, selection));
    apr_table_setn(
        request->r->headers_out, count_header,
        apr_psprintf(request->pool, "%" APR_UINT64_T_FMT, xp_profile_info(profile)->requests));
    return true;
}

/* Merge the selected traces, and set them against the baseline if the request names one. */
static bool merge_sides(xp_profile_t *profile, const xp_trace_request_t *trace_request)
{
    xp_selection_t base_selection;

    if (!select_base(&base_selection, trace_request) ||
        !merge(profile, trace_request, &trace_request->selection, "X-Requests")) {
        return false;
    }
    if (wants_comparison(trace_request->request)) {
        xp_profile_t *base = xp_merge_create(trace_request->pool);

        if (!merge(base, trace_request, &base_selection, "X-Base-Requests")) {
            return false;
        }
        xp_profile_compare(profile, base, trace_request->pool);
    }
    return true;
}

int xp_api_flamegraph(xp_api_request_t *request)
{
    xp_profile_t *profile = xp_merge_create(request->pool);
    xp_output_options_t options;
    xp_trace_request_t trace_request;

    if (!read_options(&options, request) || !xp_trace_request_open(&trace_request, request) ||
        !merge_sides(profile, &trace_request)) {
        return OK;
    }
    apr_pool_destroy(trace_request.pool);
    return xp_reply_profile_as(request, profile, &options, "flamegraph");
}

int xp_api_differences(xp_api_request_t *request)
{
    xp_profile_t *profile = xp_merge_create(request->pool);
    int64_t limit = DEFAULT_ROWS;
    xp_trace_request_t trace_request;

    if (!wants_comparison(request)) {
        return xp_reply_error(request, HTTP_BAD_REQUEST,
                              "Name a baseline with base_filter, base_after or base_before.");
    }
    if (!xp_api_integer(&limit, request, "limit", 1, MAX_ROWS) ||
        !xp_trace_request_open(&trace_request, request) || !merge_sides(profile, &trace_request)) {
        return OK;
    }
    const apr_array_header_t *differences = xp_differences_find(profile, trace_request.pool);
    const xp_profile_info_t *info = xp_profile_info(profile);
    json_t *rows = json_array();

    for (int i = 0; i < differences->nelts && i < limit; i++) {
        json_array_append_new(rows, xp_json_difference(XP_AT(differences, i, xp_difference_t)));
    }
    return xp_trace_request_reply(&trace_request,
                                  json_pack("{so sI sI so}", "differences", rows, "requests",
                                            (json_int_t)info->requests, "base_requests",
                                            (json_int_t)info->base_requests, "range",
                                            xp_trace_request_range(&trace_request)));
}

int xp_api_hot_functions(xp_api_request_t *request)
{
    xp_profile_t *profile = xp_merge_create(request->pool);
    int64_t limit = DEFAULT_ROWS;
    xp_trace_request_t trace_request;

    if (!xp_api_integer(&limit, request, "limit", 1, MAX_ROWS) ||
        !xp_trace_request_open(&trace_request, request) ||
        !merge(profile, &trace_request, &trace_request.selection, "X-Requests")) {
        return OK;
    }
    return xp_trace_request_reply(
        &trace_request, json_pack("{so sI so}", "functions",
                                  xp_json_hot_functions(profile, limit, trace_request.pool),
                                  "requests", (json_int_t)xp_profile_info(profile)->requests,
                                  "range", xp_trace_request_range(&trace_request)));
}
