/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/routes.h"

#include "mod_xprof/api/callgraph/routes.h"
#include "mod_xprof/api/catalog.h"
#include "mod_xprof/api/collect.h"
#include "mod_xprof/api/favourites.h"
#include "mod_xprof/api/health.h"
#include "mod_xprof/api/mcp/server.h"
#include "mod_xprof/api/metrics.h"
#include "mod_xprof/api/inflight.h"
#include "mod_xprof/api/monitors.h"
#include "mod_xprof/api/openapi.h"
#include "mod_xprof/api/prof.h"
#include "mod_xprof/api/report/routes.h"
#include "mod_xprof/api/trace/routes.h"
#include "mod_xprof/api/watch/routes.h"

const xp_route_t xp_routes[] = {
    {"/api/health", XP_GET | XP_QUICK | XP_BY_SITE, xp_api_health},
    {"/metrics", XP_GET | XP_QUICK, xp_api_metrics},
    {"/api/openapi.yaml", XP_GET | XP_QUICK | XP_BY_SITE, xp_api_openapi},
    {"/api/inflight", XP_GET | XP_QUICK | XP_BY_SITE, xp_api_inflight},

    {"/api/mon_start", XP_GET | XP_POST | XP_FORM | XP_CHANGES | XP_QUICK, xp_api_monitor_start},
    {"/api/mon_stop", XP_GET | XP_POST | XP_FORM | XP_CHANGES | XP_QUICK, xp_api_monitor_stop},
    {"/api/mon_get_all", XP_GET | XP_POST | XP_FORM | XP_QUICK, xp_api_monitor_list},
    {"/api/data", XP_GET | XP_POST | XP_FORM | XP_QUICK, xp_api_monitor_data},
    {"/api/trace_set", XP_GET | XP_POST | XP_FORM | XP_CHANGES | XP_QUICK, xp_api_tracing_set},
    {"/api/trace_status", XP_GET | XP_POST | XP_FORM | XP_QUICK, xp_api_tracing_status},
    {"/api/capture", XP_GET | XP_POST | XP_FORM | XP_CHANGES | XP_QUICK, xp_api_capture_start},
    {"/api/capture_stop", XP_GET | XP_POST | XP_FORM | XP_CHANGES | XP_QUICK, xp_api_capture_stop},
    {"/api/capture_data", XP_GET | XP_POST | XP_FORM | XP_QUICK, xp_api_capture_data},
    {"/api/mode", XP_GET | XP_POST | XP_FORM | XP_QUICK, xp_api_mode},
    {"/api/funs", XP_GET | XP_POST | XP_FORM, xp_api_funs},
    {"/api/get_callees", XP_GET | XP_POST | XP_FORM, xp_api_get_callees},
    {"/api/fav_enabled", XP_GET | XP_POST | XP_QUICK, xp_api_fav_enabled},
    {"/api/fav_get_all", XP_GET | XP_POST, xp_api_fav_get_all},
    {"/api/fav_add", XP_GET | XP_POST | XP_FORM | XP_CHANGES, xp_api_fav_add},
    {"/api/fav_remove", XP_GET | XP_POST | XP_FORM | XP_CHANGES, xp_api_fav_remove},

    {"/api/traces", XP_GET | XP_BY_SITE, xp_api_trace_search},
    {"/api/traces", XP_DELETE | XP_CHANGES | XP_BY_SITE, xp_api_trace_erase},
    {"/api/traces/scatter", XP_GET | XP_BY_SITE, xp_api_trace_scatter},
    {"/api/traces/fields", XP_GET | XP_BY_SITE, xp_api_trace_fields},
    {"/api/traces/values", XP_GET | XP_BY_SITE, xp_api_trace_values},
    {"/api/traces/:id", XP_GET | XP_BY_SITE, xp_api_trace_get},
    {"/api/traces/:id/links", XP_GET | XP_BY_SITE, xp_api_trace_links},
    {"/api/traces/:id/profile", XP_GET | XP_BY_SITE, xp_api_trace_profile},
    {"/api/overview", XP_GET | XP_BY_SITE, xp_api_overview},
    {"/api/endpoints", XP_GET | XP_BY_SITE, xp_api_endpoints},
    {"/api/jobs", XP_GET | XP_BY_SITE, xp_api_jobs},
    {"/api/flamegraph", XP_GET | XP_BY_SITE, xp_api_flamegraph},
    {"/api/differences", XP_GET | XP_BY_SITE, xp_api_differences},
    {"/api/hot-functions", XP_GET | XP_BY_SITE, xp_api_hot_functions},

    {"/api/deploys", XP_GET | XP_QUICK | XP_BY_SITE, xp_api_deploys},
    {"/api/deploys", XP_POST | XP_FORM | XP_CHANGES | XP_QUICK | XP_BY_SITE, xp_api_deploy_add},
    {"/api/deploys/:id", XP_GET | XP_BY_SITE, xp_api_deploy},
    {"/api/incidents", XP_GET | XP_QUICK | XP_BY_SITE, xp_api_incidents},
    {"/api/incidents/:id", XP_GET | XP_BY_SITE, xp_api_incident},
    {"/api/incidents/:id/flamegraph", XP_GET | XP_BY_SITE, xp_api_incident_flamegraph},
    {"/api/incidents/:id/mute", XP_POST | XP_DELETE | XP_CHANGES | XP_QUICK, xp_api_incident_mute},
    {"/api/alerts", XP_GET | XP_QUICK, xp_api_alerts},
    {"/api/alerts/test", XP_POST | XP_CHANGES, xp_api_alerts_test},

    {"/api/deploys/:id/report", XP_GET | XP_BY_SITE, xp_api_deploy_report},
    {"/api/incidents/:id/report", XP_GET | XP_BY_SITE, xp_api_incident_report},
    {"/api/traces/:id/report", XP_GET | XP_BY_SITE, xp_api_trace_report},
    {"/api/findings/:id/report", XP_GET | XP_BY_SITE, xp_api_finding_report},
    {"/mcp", XP_POST | XP_BY_SITE, xp_api_mcp},

    {"/prof", XP_GET | XP_CHANGES | XP_QUICK, xp_api_prof},
    {"/prof", XP_DELETE | XP_CHANGES | XP_QUICK, xp_api_prof_stop},
    {"/prof/events", XP_GET | XP_QUICK, xp_api_prof_events},
    {"/prof/results", XP_GET, xp_api_prof_results},
    {"/prof/results/:file", XP_GET, xp_api_prof_result},

    {"/profile", XP_GET, xp_api_profile_list},
    {"/profile", XP_POST | XP_CHANGES, xp_api_profile_collect},
    {"/profile.dot", XP_GET, xp_api_profile_dot},
    {"/profile/find-symbol", XP_GET, xp_api_profile_find_symbol},
    {"/profile/symbol", XP_GET, xp_api_profile_symbol},
    {"/top-traces", XP_GET, xp_api_top_traces},
    {"/upload/profile", XP_POST | XP_CHANGES, xp_api_profile_upload},
    {"/upload/profiles", XP_POST | XP_CHANGES, xp_api_profile_upload},
    {"/import", XP_POST | XP_CHANGES, xp_api_profile_import},
    {"/api/callgraphs", XP_GET, xp_api_callgraphs_list},
    {"/api/callgraphs/collect", XP_GET | XP_QUICK, xp_api_collect_state},
    {"/api/callgraphs/collect", XP_POST | XP_FORM | XP_CHANGES | XP_QUICK, xp_api_collect_start},
    {"/api/callgraphs/collect", XP_DELETE | XP_CHANGES | XP_QUICK, xp_api_collect_cancel},
    {"/api/callgraphs/uploads", XP_GET, xp_api_callgraphs_uploads},
    {"/api/callgraphs/uploads", XP_POST | XP_FORM | XP_CHANGES, xp_api_upload_change},
    {"/api/callgraphs/uploads", XP_DELETE | XP_CHANGES, xp_api_upload_delete},
    {"/api/callgraphs/labels", XP_GET, xp_api_callgraphs_labels},
    {"/api/callgraphs/functions", XP_GET, xp_api_callgraphs_functions},
    {"/api/callgraphs/graph", XP_GET, xp_api_callgraphs_graph},
    {"/api/callgraphs/compare", XP_GET, xp_api_callgraphs_compare},
    {"/api/callgraphs/xhprof", XP_GET, xp_api_callgraphs_xhprof},

    {NULL, 0, NULL},
};
