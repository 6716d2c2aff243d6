/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/callgraph/routes.h"

#include "mod_xprof/api/callgraph/load.h"

#include "engine/callgraph/query/export.h"
#include "engine/callgraph/query/format.h"
#include "engine/callgraph/labels.h"

#define DEFAULT_FUNCTIONS 100
#define MAX_FUNCTIONS 10000

static json_t *render_cost(const xp_cost_t *cost, unsigned metrics)
{
    json_t *object = json_object();

    for (xp_metric_t metric = 0; metric < XP_METRIC_COUNT; metric++) {
        if (metrics & XP_METRIC_BIT(metric)) {
            json_object_set_new(object, xp_metric_names[metric],
                                json_integer(xp_cost_shown(cost, metric)));
        }
    }
    return object;
}

static json_t *render_function(const xp_analysis_t *analysis, uint32_t symbol)
{
    const xp_graph_t *graph = analysis->graph;

    return json_pack("{ss so so}", "name", xp_graph_name(graph, symbol), "inclusive",
                     render_cost(&analysis->inclusive[symbol], graph->metrics), "exclusive",
                     render_cost(&analysis->exclusive[symbol], graph->metrics));
}

static json_t *render_recorded(const xp_analysis_t *analysis)
{
    xp_cost_t profiles;

    for (xp_metric_t metric = 0; metric < XP_METRIC_COUNT; metric++) {
        profiles.of[metric] = xp_analysis_profiles(analysis, metric);
    }
    return render_cost(&profiles, analysis->graph->metrics);
}

static json_t *optional_integer(int64_t metrics, xp_metric_t metric, int64_t value)
{
    return metrics & XP_METRIC_BIT(metric) ? json_integer(value) : json_null();
}

static json_t *render_listing(const xp_graph_listing_t *listing, bool is_profile, apr_pool_t *pool)
{
    const xp_profile_head_t *head = &listing->head;
    const xp_graph_summary_t *summary = &listing->summary;
    json_t *item = xp_json_address(head, pool);

    json_object_update_new(
        item,
        json_pack("{sI sI sI so so sb}", "profiles", (json_int_t)summary->profiles, "edges",
                  (json_int_t)summary->edges, "wt", (json_int_t)summary->wt, "cpu",
                  optional_integer(summary->metrics, XP_METRIC_CPU, summary->cpu), "peak_memory",
                  optional_integer(summary->metrics, XP_METRIC_PMU, summary->peak_memory),
                  "uploaded", head->source == XP_GRAPH_FROM_UPLOAD));
    json_object_set_new(
        item, "cpu_profiles",
        optional_integer(summary->metrics, XP_METRIC_CPU,
                         xp_saturating_subtract(summary->profiles, listing->without_cpu)));
    if (is_profile) {
        json_object_update_new(
            item,
            json_pack("{sI so so}", "time", (json_int_t)head->time, "file",
                      xp_json_text(*head->file ? head->file : NULL), "trace_id",
                      xp_json_text(head->source == XP_GRAPH_FROM_TRACED_PROBE ? head->id : NULL)));
    }
    return item;
}

static json_t *render_listings(const apr_array_header_t *listings, bool are_profiles)
{
    json_t *list = json_array();

    for (int i = 0; i < listings->nelts; i++) {
        json_array_append_new(list, render_listing(&APR_ARRAY_IDX(listings, i, xp_graph_listing_t),
                                                   are_profiles, listings->pool));
    }
    return list;
}

int xp_api_callgraphs_list(xp_api_request_t *request)
{
    const char *id = xp_param_name(request, "id");
    xp_listings_t listings;

    if (!xp_load_listings(&listings, request, *id ? id : NULL)) {
        return OK;
    }
    return xp_reply_json(request, HTTP_OK,
                         json_pack("{so so}", "aggregates",
                                   render_listings(listings.aggregates, false), "profiles",
                                   render_listings(listings.profiles, true)));
}

int xp_api_callgraphs_uploads(xp_api_request_t *request)
{
    apr_array_header_t *uploads;

    if (!xp_load_uploads(&uploads, request, xp_param_name(request, "match"))) {
        return OK;
    }
    return xp_reply_json(request, HTTP_OK,
                         json_pack("{so}", "uploads", render_listings(uploads, true)));
}

int xp_api_callgraphs_labels(xp_api_request_t *request)
{
    apr_array_header_t *labels;
    xp_graph_label_t label;

    if (!xp_load_labels(&labels, request)) {
        return OK;
    }
    json_t *list = json_array();
    for (int i = 0; i < labels->nelts; i++) {
        if (xp_labels_next(&label, &APR_ARRAY_IDX(labels, i, const char *), request->pool)) {
            json_array_append_new(list, json_pack("{so so}", "key", xp_json_text(label.key),
                                                  "value", xp_json_text(label.value)));
        }
    }
    return xp_reply_json(request, HTTP_OK, json_pack("{so}", "labels", list));
}

typedef struct {
    bool by_name;
    bool inclusive;
    xp_metric_t metric;
    bool reversed;
} order_t;

static bool read_order(order_t *order, xp_api_request_t *request)
{
    order->by_name = strcmp(xp_param_name(request, "sort"), "name") == 0;
    order->reversed = xp_api_flag(request, "reverse");
    order->metric = XP_METRIC_WT;
    return (order->by_name || xp_param_metric(&order->metric, request, "sort")) &&
           xp_param_choice(&order->inclusive, request, "part", "exclusive", "inclusive");
}

int xp_api_callgraphs_functions(xp_api_request_t *request)
{
    int64_t limit = DEFAULT_FUNCTIONS;
    order_t order;
    xp_analysis_t analysis;
    xp_ranked_t *found;

    if (!xp_param_count(&limit, request, "limit", MAX_FUNCTIONS) || !read_order(&order, request) ||
        !xp_load_analysis(&analysis, request, "aggregate")) {
        return OK;
    }
    const xp_graph_t *graph = analysis.graph;
    const xp_cost_t *costs = order.inclusive ? analysis.inclusive : analysis.exclusive;
    size_t count =
        xp_analysis_search(&found, graph, xp_param_name(request, "match"), request->pool);
    for (size_t i = 0; i < count && !order.by_name; i++) {
        found[i].weight = xp_cost_shown(&costs[found[i].symbol], order.metric);
    }
    xp_rank(found, count);

    json_t *functions = json_array();
    for (size_t i = 0; i < count && i < (size_t)limit; i++) {
        uint32_t symbol = found[order.reversed ? count - 1 - i : i].symbol;

        json_array_append_new(functions, render_function(&analysis, symbol));
    }
    return xp_reply_json(
        request, HTTP_OK,
        json_pack("{so so so sI sI sI so}", "total", render_cost(&analysis.total, graph->metrics),
                  "recorded", render_recorded(&analysis), "peak_memory",
                  optional_integer(graph->metrics, XP_METRIC_PMU, graph->peak_memory), "edges",
                  (json_int_t)graph->edge_count, "symbols", (json_int_t)graph->symbol_count,
                  "matched", (json_int_t)count, "functions", functions));
}

int xp_api_callgraphs_graph(xp_api_request_t *request)
{
    xp_drawing_t drawing;

    if (!xp_load_drawing(&drawing, request)) {
        return OK;
    }
    unsigned metrics = drawing.analysis->graph->metrics;
    json_t *nodes = json_array();
    json_t *links = json_array();
    for (size_t i = 0; i < drawing.node_count; i++) {
        json_array_append_new(nodes, render_function(drawing.analysis, drawing.nodes[i].symbol));
    }
    for (int i = 0; i < drawing.links->nelts; i++) {
        const xp_link_t *link = &APR_ARRAY_IDX(drawing.links, i, xp_link_t);
        json_t *cost = link->edge ? render_cost(&link->edge->cost, metrics) : json_null();

        json_array_append_new(links, json_pack("{si si so}", "from", (int)link->from, "to",
                                               (int)link->to, "cost", cost));
    }
    return xp_reply_json(request, HTTP_OK,
                         json_pack("{ss sI so so}", "resource", xp_metric_names[drawing.resource],
                                   "reachable", (json_int_t)drawing.reachable, "nodes", nodes,
                                   "links", links));
}

int xp_api_callgraphs_xhprof(xp_api_request_t *request)
{
    xp_buffer_t *json = xp_buffer_create(request->pool);
    xp_analysis_t analysis;

    if (!xp_load_analysis(&analysis, request, "aggregate")) {
        return OK;
    }
    xp_graph_write_json(json, analysis.graph);
    if (json->failed) {
        return xp_reply_error(request, HTTP_UNPROCESSABLE_ENTITY,
                              "The file would be larger than %d MiB. Narrow the labels or the "
                              "interval.",
                              (int)(json->limit / XP_MIB));
    }
    apr_table_setn(request->r->headers_out, "Content-Disposition",
                   "attachment; filename=\"callgraph.xhprof.json\"");
    return xp_reply_bytes(request, HTTP_OK, "application/json", json->data, json->length);
}
