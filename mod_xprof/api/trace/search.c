/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/trace/routes.h"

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
} page_t;

static bool add_to_page(xp_subject_t *subject, void *context)
{
    page_t *page = context;

    return (int64_t)json_array_size(page->traces) < page->limit &&
           json_array_append_new(page->traces, xp_json_summary(subject->summary)) == 0;
}

int xp_api_trace_search(xp_call_t *call)
{
    const char *cursor = xp_call_param(call, "cursor");
    page_t page = {.limit = MAX_PAGE};
    xp_inquiry_t inquiry;

    if (!xp_call_integer(&page.limit, call, "limit", 1, INT32_MAX) ||
        !xp_inquiry_open(&inquiry, call)) {
        return OK;
    }
    page = (page_t){json_array(), xp_clamp(page.limit, MAX_PAGE)};

    xp_scan_t scan = {.selection = inquiry.selection,
                      .wanted = (size_t)page.limit,
                      .visit = add_to_page,
                      .context = &page,
                      .cursor = cursor != NULL && cursor[0] != '\0' ? cursor : NULL};
    apr_status_t rv = inquiry.store->scan(inquiry.reader, &scan);

    if (rv != APR_TIMEUP && !xp_inquiry_check(&inquiry, rv)) {
        json_decref(page.traces);
        return OK;
    }
    return xp_inquiry_reply(&inquiry,
                            json_pack("{so so sb so}", "traces", page.traces, "next",
                                      xp_json_text(scan.cursor), "incomplete", rv == APR_TIMEUP,
                                      "range", xp_inquiry_range(&inquiry)));
}

static bool add_to_scatter(xp_subject_t *subject, void *scatter)
{
    xp_scatter_add(scatter, subject->summary);
    return true;
}

int xp_api_trace_scatter(xp_call_t *call)
{
    int64_t limit = DEFAULT_POINTS;
    xp_inquiry_t inquiry;

    if (!xp_call_integer(&limit, call, "limit", 1, MAX_POINTS) ||
        !xp_inquiry_open(&inquiry, call)) {
        return OK;
    }
    xp_scatter_t *scatter = xp_scatter_create((size_t)limit, inquiry.pool);
    xp_scan_t scan = {.selection = inquiry.selection,
                      .is_brief = true,
                      .wanted = (size_t)limit,
                      .may_sample = true,
                      .visit = add_to_scatter,
                      .context = scatter};
    apr_status_t rv = inquiry.store->scan(inquiry.reader, &scan);

    if (rv != APR_TIMEUP && !xp_inquiry_check(&inquiry, rv)) {
        return OK;
    }
    json_t *points = json_array();
    scatter->offered += (size_t)scan.passed_over;
    xp_scatter_finish(scatter);
    for (size_t i = 0; i < scatter->count; i++) {
        const xp_point_t *point = &scatter->points[i];

        json_array_append_new(points,
                              json_pack("[o o I o]", xp_json_seconds(point->start_us),
                                        xp_json_ms(point->duration_us), (json_int_t)point->status,
                                        xp_json_trace_id(&point->id)));
    }
    return xp_inquiry_reply(&inquiry,
                            json_pack("{so sI sb sb so}", "points", points, "count",
                                      (json_int_t)scatter->offered, "sampled",
                                      scatter->count < scatter->offered, "incomplete",
                                      rv == APR_TIMEUP, "range", xp_inquiry_range(&inquiry)));
}
