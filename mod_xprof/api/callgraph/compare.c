/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/callgraph/routes.h"

#include "mod_xprof/api/callgraph/load.h"

#include "engine/callgraph/query/difference.h"

#define DEFAULT_FUNCTIONS 100
#define MAX_FUNCTIONS 10000

static json_t *render_mean(const xp_analysis_t *analysis, uint32_t symbol, xp_metric_t metric)
{
    if (symbol == XP_NO_SYMBOL) {
        return json_null();
    }
    return json_pack("{sf sf sf}", "inclusive",
                     xp_mean(analysis, &analysis->inclusive[symbol], metric), "exclusive",
                     xp_mean(analysis, &analysis->exclusive[symbol], metric), "calls",
                     xp_mean(analysis, &analysis->inclusive[symbol], XP_METRIC_CT));
}

static json_t *render_side(const xp_analysis_t *analysis, xp_metric_t metric)
{
    return json_pack("{sI sf sf}", "profiles", (json_int_t)xp_analysis_profiles(analysis, metric),
                     "total", xp_mean(analysis, &analysis->total, metric), "calls",
                     xp_mean(analysis, &analysis->total, XP_METRIC_CT));
}

int xp_api_callgraphs_compare(xp_api_request_t *request)
{
    int64_t limit = DEFAULT_FUNCTIONS;
    xp_analysis_t base;
    xp_analysis_t current;
    xp_comparison_t comparison = {.base = &base, .current = &current};
    xp_difference_t *differences;

    if (!xp_param_count(&limit, request, "limit", MAX_FUNCTIONS) ||
        !xp_param_metric(&comparison.metric, request, "metric") ||
        !xp_param_choice(&comparison.inclusive, request, "part", "exclusive", "inclusive") ||
        !xp_load_analysis(&current, request, "aggregate") ||
        !xp_load_analysis(&base, request, "base")) {
        return OK;
    }
    xp_metric_t metric = comparison.metric;
    if (!(base.graph->metrics & current.graph->metrics & XP_METRIC_BIT(metric))) {
        return xp_reply_error(request, HTTP_BAD_REQUEST, "\"%s\" was not recorded on both sides.",
                              xp_metric_names[metric]);
    }
    size_t count =
        xp_compare(&differences, &comparison, xp_param_name(request, "match"), request->pool);

    json_t *functions = json_array();
    for (size_t i = 0; i < count && i < (size_t)limit; i++) {
        const xp_difference_t *difference = &differences[i];

        json_array_append_new(functions,
                              json_pack("{ss sf so so}", "name", difference->name, "change",
                                        difference->change, "base",
                                        render_mean(&base, difference->base, metric), "current",
                                        render_mean(&current, difference->current, metric)));
    }
    return xp_reply_json(request, HTTP_OK,
                         json_pack("{so so sI so}", "base", render_side(&base, metric), "current",
                                   render_side(&current, metric), "matched", (json_int_t)count,
                                   "functions", functions));
}
