/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/callgraph/routes.h"

#include <apr_strings.h>

#include "mod_xprof/api/callgraph/load.h"

#include "engine/callgraph/query/format.h"
#include "engine/callgraph/query/paths.h"

#define DEFAULT_SYMBOLS 100
#define DEFAULT_TRACES 20
#define MAX_TRACE_BYTES (32 * XP_MIB) /* Of one reply's names: traces can be very deep. */
#define BYTES_PER_NAME 64

/** How a reply spells its values. */
typedef struct {
    unsigned metrics; /* The others were not recorded, and are left out. */
    bool raw;
} style_t;

static void put_figure(json_t *object, const char *key, style_t style, const xp_cost_t *cost,
                       xp_metric_t metric)
{
    int64_t value = xp_cost_shown(cost, metric);

    if (style.metrics & XP_METRIC_BIT(metric)) {
        xp_figure_t figure = style.raw ? xp_format_exact(value) : xp_format_metric(metric, value);

        json_object_set_new(object, key, json_string(figure.text));
    }
}

/** XhRenderValueStat. */
static json_t *render_stat(const xp_cost_t *cost, const xp_analysis_t *analysis, bool raw)
{
    static const struct {
        const char *value;
        const char *share;
    } keys[XP_METRIC_COUNT] = {
        [XP_METRIC_CT] = {"ct", "ctf"},     [XP_METRIC_WT] = {"wt", "wtf"},
        [XP_METRIC_CPU] = {"cpu", "cpuf"},  [XP_METRIC_IO] = {"io", "iof"},
        [XP_METRIC_MU] = {"mu", NULL},      [XP_METRIC_PMU] = {"pmu", NULL},
        [XP_METRIC_MEM_NA] = {"mac", NULL}, [XP_METRIC_MEM_NF] = {"mf", NULL},
        [XP_METRIC_MEM_AA] = {"ma", NULL},  [XP_METRIC_AS] = {"as", NULL},
    };
    style_t style = {analysis->graph->metrics, raw};
    json_t *stat = json_object();

    for (xp_metric_t metric = 0; metric < XP_METRIC_COUNT; metric++) {
        int64_t total = analysis->total.of[metric];

        put_figure(stat, keys[metric].value, style, cost, metric);
        if (keys[metric].share && total > 0 && (style.metrics & XP_METRIC_BIT(metric))) {
            xp_figure_t share = xp_format_share(xp_cost_shown(cost, metric), total);

            json_object_set_new(stat, keys[metric].share, json_string(share.text));
        }
    }
    return stat;
}

/** An array of XhProfileInfo. */
static json_t *render_listings(const apr_array_header_t *listings, xp_api_request_t *request)
{
    json_t *list = json_array();

    for (int i = 0; i < listings->nelts; i++) {
        const xp_graph_listing_t *listing = &APR_ARRAY_IDX(listings, i, xp_graph_listing_t);
        const xp_graph_summary_t *summary = &listing->summary;
        style_t style = {(unsigned)summary->metrics, xp_api_flag(request, "raw")};
        xp_cost_t cost = {{[XP_METRIC_WT] = summary->wt,
                           [XP_METRIC_CPU] = summary->cpu,
                           [XP_METRIC_IO] = summary->io,
                           [XP_METRIC_PMU] = summary->peak_memory}};
        json_t *info =
            json_pack("{so sI sI}", "addr", xp_json_address(&listing->head, request->pool), "edges",
                      (json_int_t)summary->edges, "profiles", (json_int_t)summary->profiles);

        put_figure(info, "wt", style, &cost, XP_METRIC_WT);
        put_figure(info, "cpu", style, &cost, XP_METRIC_CPU);
        put_figure(info, "io", style, &cost, XP_METRIC_IO);
        put_figure(info, "peakMem", style, &cost, XP_METRIC_PMU);
        json_array_append_new(list, info);
    }
    return list;
}

int xp_api_profile_list(xp_api_request_t *request)
{
    xp_listings_t listings;

    request->shape_error = xp_aggregator_error;
    if (!xp_load_listings(&listings, request, NULL)) {
        return OK;
    }
    return xp_reply_json(request, HTTP_OK,
                         json_pack("{so so}", "activeAggregates",
                                   render_listings(listings.aggregates, request), "recent",
                                   render_listings(listings.profiles, request)));
}

int xp_api_profile_dot(xp_api_request_t *request)
{
    xp_buffer_t *dot = xp_buffer_create(request->pool);
    xp_drawing_t drawing;

    request->shape_error = xp_aggregator_error;
    if (!xp_load_drawing(&drawing, request)) {
        return OK;
    }
    xp_drawing_write_dot(dot, &drawing);
    if (dot->failed) {
        return xp_reply_failure(request, APR_ENOMEM, "drawing a call graph");
    }
    return xp_reply_bytes(request, HTTP_OK, "text/vnd.graphviz", dot->data, dot->length);
}

int xp_api_profile_find_symbol(xp_api_request_t *request)
{
    int64_t limit = DEFAULT_SYMBOLS;
    xp_analysis_t analysis;
    xp_ranked_t *found;

    request->shape_error = xp_aggregator_error;
    if (!xp_param_count(&limit, request, "limit", XP_GRAPH_MAX_SYMBOLS) ||
        !xp_load_analysis(&analysis, request, "aggregate")) {
        return OK;
    }
    size_t count =
        xp_analysis_search(&found, analysis.graph, xp_param_name(request, "match"), request->pool);
    for (size_t i = 0; i < count; i++) {
        found[i].weight = analysis.inclusive[found[i].symbol].of[XP_METRIC_WT];
    }
    xp_rank(found, count);

    json_t *symbols = json_array();
    for (size_t i = 0; i < count && i < (size_t)limit; i++) {
        json_array_append_new(symbols, json_string(found[i].name));
    }
    return xp_reply_json(request, HTTP_OK, json_pack("{so}", "symbols", symbols));
}

static json_t *render_neighbours(const xp_analysis_t *analysis, const xp_adjacency_t *groups,
                                 uint32_t symbol, bool raw)
{
    json_t *neighbours = json_object();

    for (uint32_t i = groups->first[symbol]; i < groups->first[symbol + 1]; i++) {
        const xp_edge_t *edge = &analysis->graph->edges[groups->edges[i]];
        uint32_t other = edge->caller == symbol ? edge->callee : edge->caller;

        json_object_set_new(neighbours, xp_graph_name(analysis->graph, other),
                            render_stat(&edge->cost, analysis, raw));
    }
    return neighbours;
}

int xp_api_profile_symbol(xp_api_request_t *request)
{
    bool raw = xp_api_flag(request, "raw");
    xp_analysis_t analysis;
    uint32_t symbol;

    request->shape_error = xp_aggregator_error;
    if (!xp_load_analysis(&analysis, request, "aggregate") ||
        !xp_load_symbol(&symbol, request, &analysis, "symbol", "")) {
        return OK;
    }
    json_t *reply = json_object();
    json_object_set_new(reply, "inclusive",
                        render_stat(&analysis.inclusive[symbol], &analysis, raw));
    json_object_set_new(reply, "exclusive",
                        render_stat(&analysis.exclusive[symbol], &analysis, raw));
    json_object_set_new(reply, "callers",
                        render_neighbours(&analysis, &analysis.callers, symbol, raw));
    json_object_set_new(reply, "callees",
                        render_neighbours(&analysis, &analysis.callees, symbol, raw));
    return xp_reply_json(request, HTTP_OK, reply);
}

/** XhTraceInfo. @param bytes grows by about the memory that it takes */
static json_t *render_trace(size_t *bytes, const xp_path_t *path, const xp_analysis_t *analysis,
                            xp_api_request_t *request)
{
    const char **names = apr_palloc(request->pool, path->length * sizeof *names);
    json_t *trace = json_array();
    xp_cost_t cost;

    xp_path_names(names, path, analysis->graph);
    for (uint32_t i = 0; i < path->length; i++) {
        json_array_append_new(trace, json_string(names[i]));
        *bytes += strlen(names[i]) + BYTES_PER_NAME;
    }
    xp_path_cost(&cost, path, analysis);
    return json_pack(
        "{ss ss so so}", "hash",
        apr_psprintf(request->pool, "%016" APR_UINT64_T_HEX_FMT, xp_path_hash(names, path->length)),
        "symbol", names[path->length - 1], "trace", trace, "stat",
        render_stat(&cost, analysis, xp_api_flag(request, "raw")));
}

int xp_api_top_traces(xp_api_request_t *request)
{
    int64_t limit = DEFAULT_TRACES;
    xp_metric_t resource;
    xp_analysis_t analysis;
    uint32_t root;
    const xp_path_t **top;

    request->shape_error = xp_aggregator_error;
    if (!xp_param_count(&limit, request, "limit", XP_PATHS_MAX_LIMIT) ||
        !xp_param_resource(&resource, request, "resource") ||
        !xp_load_analysis(&analysis, request, "aggregate") ||
        !xp_load_symbol(&root, request, &analysis, "rootSymbol", XP_GRAPH_ROOT)) {
        return OK;
    }
    size_t count = xp_paths_find(&top, &analysis, root, xp_analysis_resource(&analysis, resource),
                                 (size_t)limit, request->pool);
    json_t *traces = json_array();
    for (size_t i = 0, bytes = 0; i < count && bytes < MAX_TRACE_BYTES; i++) {
        json_array_append_new(traces, render_trace(&bytes, top[i], &analysis, request));
    }
    return xp_reply_json(request, HTTP_OK, traces);
}
