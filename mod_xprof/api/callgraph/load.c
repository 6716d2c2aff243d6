/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/callgraph/load.h"

#include "mod_xprof/api/callgraph/routes.h"

#include "engine/base/allowance.h"
#include "engine/callgraph/labels.h"
#include "engine/callgraph/query/subgraph.h"
#include "engine/services/callgraphs.h"
#include "engine/services/stores.h"

#define TIME_LIMIT_SECONDS 10
#define HEALTH_TIME_LIMIT_NS (500 * XP_NS_PER_MS)
#define HINT_TIMEOUT apr_time_from_msec(500)
#define LISTED_AGGREGATES 500
#define LISTED_PROFILES 100
#define LISTED_LABELS 2000
#define DEFAULT_NODES 50

static uint64_t deadline(void)
{
    return xp_clock_now() + TIME_LIMIT_SECONDS * XP_NS_PER_SECOND;
}

/**
 * An open reader stops SQLite from emptying its log, so it has its own pool and is closed early.
 */
typedef struct {
    xp_callgraph_reader_t *reader;
    apr_pool_t *pool;
    apr_status_t status;
} visit_t;

static visit_t begin_visit(const xp_api_request_t *request, uint64_t deadline_ns)
{
    visit_t visit;

    apr_pool_create(&visit.pool, request->pool);
    visit.status = xp_callgraph_reader_open(&visit.reader, request->server->settings,
                                            request->server->cluster, deadline_ns, visit.pool);
    return visit;
}

/** The reply does not depend on the collector's answer. */
static void hint(const xp_api_request_t *request, const char *command, const char *text)
{
    (void)xp_collector_call(NULL, command, (xp_bytes_t){text, strlen(text)}, HINT_TIMEOUT,
                            request->pool);
}

static void end_visit(const visit_t *visit, const xp_api_request_t *request)
{
    const char *unprepared = visit->reader->unprepared;

    apr_pool_destroy(visit->pool);
    if (xp_callgraphs_are_damaged(visit->status)) {
        hint(request, XP_CALLGRAPH_CHECK, "");
    } else if (unprepared) {
        hint(request, XP_CALLGRAPH_PREPARE, unprepared);
    }
}

/** An empty store is no failure. */
static bool succeeded(xp_api_request_t *request, apr_status_t rv)
{
    if (rv == APR_SUCCESS || APR_STATUS_IS_ENOENT(rv)) {
        return true;
    }
    if (rv == XP_GRAPH_TOO_LARGE) {
        xp_reply_error(request, HTTP_UNPROCESSABLE_ENTITY,
                       "These call graphs together have more than %d edges or too many names. "
                       "Narrow the labels or the interval.",
                       XP_GRAPH_MAX_EDGES);
    } else if (APR_STATUS_IS_TIMEUP(rv)) {
        xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                       "The query took more than %d seconds. Narrow the labels or the interval.",
                       TIME_LIMIT_SECONDS);
    } else if (xp_callgraphs_are_damaged(rv)) {
        xp_reply_error(request, HTTP_SERVICE_UNAVAILABLE,
                       "The store of call graphs is damaged. It will be set aside, and a new one "
                       "begun; the error log has its name.");
    } else {
        xp_reply_failure(request, rv, "reading call graphs");
    }
    return false;
}

bool xp_load_graph(const xp_graph_t **graph, xp_api_request_t *request,
                   const xp_graph_selector_t *selector)
{
    xp_sum_t *sum = xp_sum_make(request->pool);
    visit_t visit = begin_visit(request, deadline());
    if (visit.status == APR_SUCCESS) {
        visit.status = visit.reader->select(visit.reader, sum, selector);
    }
    end_visit(&visit, request);

    *graph = xp_sum_graph(sum);
    if (visit.status == APR_SUCCESS) {
        return true;
    }
    if (succeeded(request, visit.status)) {
        xp_reply_error(request, HTTP_NOT_FOUND, "%s",
                       selector->id ? "No profile or aggregate has this id; it may have expired."
                                    : "No profile matches these labels and times.");
    }
    return false;
}

bool xp_load_analysis(xp_analysis_t *analysis, xp_api_request_t *request, const char *parameter)
{
    xp_graph_selector_t selector;
    const xp_graph_t *graph;

    if (!xp_param_selector(&selector, request, parameter) ||
        !xp_load_graph(&graph, request, &selector)) {
        return false;
    }
    if (!xp_allowance_claim(xp_analysis_bytes(graph))) {
        xp_reply_refusal(request);
        return false;
    }
    xp_analysis_init(analysis, graph, request->pool);
    return true;
}

bool xp_load_symbol(uint32_t *symbol, xp_api_request_t *request, const xp_analysis_t *analysis,
                    const char *parameter, const char *fallback)
{
    const char *name = xp_param_name(request, parameter);

    name = *name ? name : fallback;
    *symbol = xp_graph_find(analysis->graph, name);
    if (*symbol != XP_NO_SYMBOL) {
        return true;
    }
    if (*name) {
        xp_reply_error(request, HTTP_NOT_FOUND, "These profiles have no symbol \"%.200s\".", name);
    } else {
        xp_reply_error(request, HTTP_NOT_FOUND, "The parameter \"%s\" names no symbol.", parameter);
    }
    return false;
}

bool xp_load_drawing(xp_drawing_t *drawing, xp_api_request_t *request)
{
    xp_analysis_t *analysis = apr_palloc(request->pool, sizeof *analysis);
    uint64_t until = deadline();
    int64_t limit = DEFAULT_NODES;
    xp_metric_t resource;
    uint32_t root;

    return xp_param_count(&limit, request, "graphLimit", XP_DRAWING_MAX_NODES) &&
           xp_param_resource(&resource, request, "graphPriority") &&
           xp_load_analysis(analysis, request, "aggregate") &&
           xp_load_symbol(&root, request, analysis, "rootSymbol", XP_GRAPH_ROOT) &&
           (root == xp_graph_find(analysis->graph, XP_GRAPH_ROOT) ||
            succeeded(request, xp_analysis_narrow(analysis, &root, until, request->pool))) &&
           succeeded(request, xp_drawing_make(drawing, analysis, root,
                                              xp_analysis_resource(analysis, resource),
                                              (size_t)limit, until, request->pool));
}

bool xp_load_listings(xp_listings_t *listings, xp_api_request_t *request, const char *id)
{
    visit_t visit = begin_visit(request, deadline());
    xp_callgraph_reader_t *reader = visit.reader;

    listings->aggregates = apr_array_make(request->pool, 16, sizeof(xp_graph_listing_t));
    listings->profiles = apr_array_make(request->pool, 16, sizeof(xp_graph_listing_t));
    if (visit.status == APR_SUCCESS) {
        visit.status = reader->list_aggregates(reader, listings->aggregates, id, LISTED_AGGREGATES);
    }
    if (visit.status == APR_SUCCESS) {
        visit.status = reader->list_profiles(reader, listings->profiles, id, LISTED_PROFILES);
    }
    end_visit(&visit, request);
    return succeeded(request, visit.status);
}

bool xp_load_uploads(apr_array_header_t **uploads, xp_api_request_t *request, const char *text)
{
    visit_t visit = begin_visit(request, deadline());

    *uploads = apr_array_make(request->pool, 16, sizeof(xp_graph_listing_t));
    if (visit.status == APR_SUCCESS) {
        visit.status = visit.reader->list_uploads(visit.reader, *uploads, text, LISTED_PROFILES);
    }
    end_visit(&visit, request);
    return succeeded(request, visit.status);
}

bool xp_load_labels(apr_array_header_t **labels, xp_api_request_t *request)
{
    visit_t visit = begin_visit(request, deadline());

    *labels = apr_array_make(request->pool, 16, sizeof(const char *));
    if (visit.status == APR_SUCCESS) {
        visit.status = visit.reader->list_labels(visit.reader, *labels, LISTED_LABELS);
    }
    end_visit(&visit, request);
    return succeeded(request, visit.status);
}

json_t *xp_api_callgraphs_health(xp_api_request_t *request)
{
    visit_t visit = begin_visit(request, xp_clock_now() + HEALTH_TIME_LIMIT_NS);
    xp_callgraph_usage_t usage = {0};

    if (visit.status == APR_SUCCESS) {
        visit.status = visit.reader->measure(visit.reader, &usage);
    }
    apr_pool_destroy(visit.pool);
    return json_pack("{sI sI sI}", "bytes", (json_int_t)usage.bytes, "aggregates",
                     (json_int_t)usage.aggregates, "rollups_due", (json_int_t)usage.rollups_due);
}

json_t *xp_json_address(const xp_profile_head_t *head, apr_pool_t *pool)
{
    json_int_t start = xp_window_start(head->time);
    json_t *labels = json_object();
    xp_graph_label_t label;

    for (const char *rest = head->labels; xp_labels_next(&label, &rest, pool);) {
        json_object_set_new(labels, label.key, xp_json_text(label.value));
    }
    return json_pack("{so so sI sI}", "id", xp_json_text(head->id), "labels", labels, "start",
                     start, "end", start + XP_WINDOW_SECONDS);
}
