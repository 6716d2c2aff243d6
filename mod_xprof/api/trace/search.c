/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/routes.h"

#include <apr_cstr.h>
#include <apr_strings.h>

#include "engine/trace/totals/scatter.h"
#include "mod_xprof/api/trace/trace_request.h"
#include "mod_xprof/api/trace/render.h"

enum {
    MAX_PAGE = 500,
    DEFAULT_POINTS = 2000,
    MAX_POINTS = 5000,
};

typedef struct {
    json_t *traces;
    int64_t limit;
    const xp_trace_request_t *trace_request;
} page_t;

static bool add_to_page(xp_subject_t *subject, void *context)
{
    page_t *page = context;

    return (int64_t)json_array_size(page->traces) < page->limit &&
           json_array_append_new(
               page->traces, xp_trace_request_summary(page->trace_request, subject->summary)) == 0;
}

/* A cursor's text is its two numbers, joined by a dash. */
static bool read_cursor(xp_cursor_t *cursor, xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "cursor");
    const char *dash = text != NULL ? strchr(text, '-') : NULL;

    cursor->is_set = text != NULL && *text != '\0';
    if (!cursor->is_set ||
        (dash != NULL &&
         apr_cstr_atoi64(&cursor->value, apr_pstrmemdup(request->pool, text,
                                                        (size_t)(dash - text))) == APR_SUCCESS &&
         apr_cstr_atoi64(&cursor->tie_breaker, dash + 1) == APR_SUCCESS)) {
        return true;
    }
    xp_reply_error(request, HTTP_BAD_REQUEST, "Bad cursor. Pass the last reply's next unchanged.");
    return false;
}

static json_t *cursor_json(const xp_cursor_t *cursor)
{
    return cursor->is_set ? json_sprintf("%" APR_INT64_T_FMT "-%" APR_INT64_T_FMT, cursor->value,
                                         cursor->tie_breaker)
                          : json_null();
}

static bool read_sort(bool *by_duration, xp_api_request_t *request)
{
    const char *sort = xp_api_param(request, "sort");

    *by_duration = sort != NULL && strcmp(sort, "duration") == 0;
    if (sort == NULL || *sort == '\0' || *by_duration || strcmp(sort, "start") == 0) {
        return true;
    }
    xp_reply_error(request, HTTP_BAD_REQUEST, "Bad sort. Give start or duration.");
    return false;
}

int xp_api_trace_search(xp_api_request_t *request)
{
    page_t page = {.limit = MAX_PAGE};
    xp_scan_t scan = {.visit = add_to_page, .context = &page};
    xp_trace_request_t trace_request;

    if (!xp_api_integer(&page.limit, request, "limit", 1, INT32_MAX) ||
        !read_sort(&scan.by_duration, request) || !read_cursor(&scan.cursor, request) ||
        !xp_trace_request_open(&trace_request, request)) {
        return OK;
    }
    page = (page_t){json_array(), xp_clamp(page.limit, MAX_PAGE), &trace_request};
    scan.selection = trace_request.selection;
    scan.wanted = (size_t)page.limit;

    apr_status_t rv = trace_request.store->scan(trace_request.reader, &scan);

    /* The newest traces can be shown before the search is over, but the longest cannot. */
    if ((rv != APR_TIMEUP || scan.by_duration) && !xp_trace_request_check(&trace_request, rv)) {
        json_decref(page.traces);
        return OK;
    }
    return xp_trace_request_reply(&trace_request,
                                  json_pack("{so so sb so}", "traces", page.traces, "next",
                                            cursor_json(&scan.cursor), "incomplete",
                                            rv == APR_TIMEUP || scan.incomplete, "range",
                                            xp_trace_request_range(&trace_request)));
}

static bool add_to_scatter(xp_subject_t *subject, void *scatter)
{
    xp_scatter_add(scatter, subject->summary);
    return true;
}

int xp_api_trace_scatter(xp_api_request_t *request)
{
    int64_t limit = DEFAULT_POINTS;
    xp_trace_request_t trace_request;

    if (!xp_api_integer(&limit, request, "limit", 1, MAX_POINTS) ||
        !xp_trace_request_open(&trace_request, request)) {
        return OK;
    }
    xp_scatter_t *scatter = xp_scatter_create((size_t)limit, trace_request.pool);
    xp_scan_t scan = {.selection = trace_request.selection,
                      .is_brief = true,
                      .wanted = (size_t)limit,
                      .may_sample = true,
                      .visit = add_to_scatter,
                      .context = scatter};
    apr_status_t rv = trace_request.store->scan(trace_request.reader, &scan);

    if (rv != APR_TIMEUP && !xp_trace_request_check(&trace_request, rv)) {
        return OK;
    }
    json_t *points = json_array();
    scatter->offered += (size_t)scan.passed_over;
    xp_scatter_finish(scatter);
    for (size_t i = 0; i < scatter->count; i++) {
        const xp_point_t *point = &scatter->points[i];

        json_array_append_new(points,
                              json_pack("[o o I o o*]", xp_json_seconds(point->start_us),
                                        xp_json_ms(point->duration_us), (json_int_t)point->status,
                                        xp_json_trace_id(&point->id),
                                        point->is_job ? json_boolean(point->is_failed_job) : NULL));
    }
    return xp_trace_request_reply(&trace_request,
                                  json_pack("{so sI sb sb so}", "points", points, "count",
                                            (json_int_t)scatter->offered, "sampled",
                                            scatter->count < scatter->offered, "incomplete",
                                            rv == APR_TIMEUP || scan.incomplete, "range",
                                            xp_trace_request_range(&trace_request)));
}
