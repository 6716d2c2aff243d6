/* SPDX-License-Identifier: Apache-2.0 */

/* Chooses the requests that get a call graph, and sends each graph to the collector. */

#include "engine/callgraph/measure/collect_request.h"
#include "engine/callgraph/measure/graph_message.h"
#include "engine/php/callgraph/call_patch.h"
#include "engine/php/callgraph/call_watch.h"
#include "engine/php/patching/mode.h"
#include "engine/php/core/command.h"
#include "engine/php/core/probe.h"
#include "engine/php/values/request_fields.h"
#include "engine/php/values/secrets.h"
#include "engine/php/tracing/trace_id.h"
#include "engine/protocol/url.h"
#include "engine/trace/analysis/endpoint.h"

#include <SAPI.h>

#define URL_SIZE 2048
#define FIELD_SIZE 256
#define FIELDS_MAX 64

static struct {
    apr_pool_t *pool;  /* NULL unless this request is being matched or measured. */
    xp_trace_t *facts; /* The fields of a trace that an endpoint's name is made from. */
    uint32_t collect_id;
    int64_t time;
    const char *trace_id; /* The request's. By its end, a job's trace may be the open one. */
} current;

static const char *cleaned(const char *text)
{
    return text != NULL ? xp_text_clean(text, strlen(text), current.pool) : "";
}

static const char *redacted(const xp_field_t *field, size_t size)
{
    xp_text_t text;

    xp_text_init(&text, apr_palloc(current.pool, size), size);
    xp_redact_field(&text, xp_php_secrets(), field);
    return text.data;
}

static void add_field(void *pairs, const xp_field_t *field)
{
    if (((apr_array_header_t *)pairs)->nelts < FIELDS_MAX) {
        xp_trace_add_pair(pairs, xp_text_clean(field->name, field->name_length, current.pool),
                          redacted(field, FIELD_SIZE));
    }
}

/*
 * Fill in `facts`. They are redacted as a trace's are, or a request to collect by URL could be used
 * to guess a token.
 */
static bool describe_request(void)
{
    const char *uri = xp_probe_getenv("REQUEST_URI");
    xp_trace_t *facts;

    if (current.pool != NULL || apr_pool_create_unmanaged(&current.pool) != APR_SUCCESS) {
        return current.pool != NULL;
    }
    facts = current.facts = xp_trace_create(current.pool);
    uri = uri != NULL ? uri : "/";
    facts->url = redacted(&(xp_field_t){XP_FIELD_PARAMETER, "", 0, uri, strlen(uri)}, URL_SIZE);
    facts->method = cleaned(SG(request_info).request_method);
    facts->script = cleaned(SG(request_info).path_translated);
    facts->sapi = sapi_module.name;
    xp_request_fields_visit(XP_SUPERGLOBAL_GET, add_field, facts->get);
    xp_request_fields_visit(XP_SUPERGLOBAL_POST, add_field, facts->post);
    return true;
}

static void forget_request(void)
{
    if (current.pool != NULL) {
        apr_pool_destroy(current.pool);
        current.pool = NULL;
    }
}

/* @return the id of the open request to collect, if this request matches it; otherwise 0 */
static uint32_t matching_collect_id(xp_segment_t *segment)
{
    xp_collect_request_t collect;
    size_t ignored;

    if (!xp_collect_request_is_open(segment) || !describe_request()) {
        return 0;
    }
    xp_collect_request_read(&collect, segment, time(NULL));
    if (xp_collect_request_matches_url(&collect, current.facts->url) &&
        (collect.endpoint[0] == '\0' ||
         strcmp(xp_endpoint_unfolded(&ignored, current.facts), collect.endpoint) == 0 ||
         strcmp(xp_endpoint_name(current.facts), collect.endpoint) == 0 ||
         xp_collect_request_fits_route(&collect, xp_endpoint_method(current.facts),
                                       xp_url_path(current.facts->url)))) {
        return collect.id;
    }
    xp_collect_request_pass(segment);
    return 0;
}

/* The clock's last digits are random enough, and differ between workers without a seed. */
static bool is_in_share(void)
{
    uint32_t share = xp_probe_settings()->call_graph_share;

    return share > 0 && ((xp_clock_now() * 0x9E3779B97F4A7C15ULL) >> 32) % XP_SHARE_ALL < share;
}

static bool begin_measuring(void)
{
    return xp_mode_timing() == XP_TIMING_OBSERVER ||
           (xp_mode_timing() == XP_TIMING_PATCH && xp_call_patch_begin());
}

static bool end_measuring(void)
{
    return xp_mode_timing() == XP_TIMING_OBSERVER || xp_call_patch_end();
}

static bool choose(xp_segment_t *segment)
{
    bool in_share = is_in_share();

    current.collect_id = matching_collect_id(segment);
    if (!in_share && current.collect_id == 0) {
        return false;
    }
    /* If measuring cannot begin, the request to collect stays open for a later page. */
    if (!describe_request() || !begin_measuring()) {
        xp_count(segment, XP_COUNTER_SKIPPED_CALL_GRAPHS, in_share);
        return false;
    }
    current.time = time(NULL);
    current.trace_id = cleaned(xp_php_trace_id());
    if (current.collect_id != 0 &&
        !xp_collect_request_take(segment, current.collect_id, current.time)) {
        current.collect_id = 0;
    }
    if (!in_share && current.collect_id == 0) {
        end_measuring();
        return false;
    }
    return true;
}

static void request_start(void)
{
    xp_segment_t *segment = xp_probe_segment();

    xp_call_patch_expire();
    /* A command has no URL to be chosen by, and may outlast a graph's lease by days. */
    if (segment != NULL && !xp_is_command() && choose(segment)) {
        xp_call_watch_start(current.pool);
    } else {
        forget_request();
    }
}

static bool send_graph(xp_segment_t *segment, const xp_graph_t *graph)
{
    xp_callgraph_request_t request = {.trace_id = current.trace_id,
                                      .method = current.facts->method,
                                      .time = current.time,
                                      .site_labels = cleaned(xp_probe_getenv(XP_LABELS_VARIABLE))};
    xp_buffer_t *message = xp_buffer_create(current.pool);
    xp_ring_t ring = xp_callgraph_ring(segment);

    current.facts->status = (uint32_t)SG(sapi_headers).http_response_code;
    current.facts->endpoint = xp_php_endpoint();
    current.facts->route = xp_php_final_route(&current.facts->route_method);
    request.endpoint = xp_endpoint_name(current.facts);
    xp_graph_message_write(message, graph, &request);
    return !message->failed &&
           xp_graph_message_send(&ring, message, xp_clock_now() ^ (uint64_t)getpid() << 40,
                                 current.collect_id);
}

static void request_end(void)
{
    xp_segment_t *segment = xp_probe_segment();
    const xp_graph_t *graph;
    bool is_whole;

    if (current.pool == NULL) {
        return;
    }
    graph = xp_call_watch_stop();
    is_whole = end_measuring() && graph != NULL;
    if (segment != NULL && !(is_whole && send_graph(segment, graph))) {
        xp_count(segment, XP_COUNTER_LOST_CALL_GRAPHS, 1);
        xp_collect_request_report(segment, current.collect_id, false);
    }
    forget_request();
}

static void post_startup(void)
{
    if (xp_mode_timing() == XP_TIMING_PATCH) {
        xp_call_patch_startup();
    }
}

/* A fatal error in another extension's RSHUTDOWN skips request_end, so request_gone runs it too. */
const xp_part_t xp_call_graph_part = {.startup = xp_call_watch_startup,
                                      .post_startup = post_startup,
                                      .request_start = request_start,
                                      .compiling = xp_call_watch_compiling,
                                      .request_end = request_end,
                                      .request_gone = request_end,
                                      .shutdown = xp_call_patch_shutdown};
