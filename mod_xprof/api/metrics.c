/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/metrics.h"

#include <inttypes.h>

#include <ap_mpm.h>
#include <apr_strings.h>

#include "engine/base/buffer.h"
#include "engine/base/text.h"
#include "engine/collector/collector.h"
#include "engine/monitor/table.h"
#include "engine/sampler/session.h"
#include "engine/watch/signal.h"
#include "mod_xprof/api/watch/watch_request.h"

#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define REQUESTS "xprof_request_duration_seconds"
#define ENDPOINTS "xprof_endpoint_duration_seconds"
#define FAILURES "xprof_endpoint_failures_total"
#define CALLS "xprof_monitor_duration_seconds"

/* A monitor's bins are half octaves. Whole ones halve the series that Prometheus must keep. */
#define BINS_PER_BUCKET 2
#define MONITOR_BUCKETS (XP_SAMPLE_BINS / BINS_PER_BUCKET + 1)

typedef struct {
    const char *labels;
    int size;               /* Of `counts`. The last bucket has no bound. */
    const uint64_t *counts; /* Not yet cumulative. */
    const uint64_t *bounds; /* These and the sum are in units of 10^-digits seconds. */
    uint64_t sum;
    int digits;
} histogram_t;

static void declare(xp_buffer_t *out, const char *name, const char *type, const char *help)
{
    xp_buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_single(xp_buffer_t *out, const char *name, const char *type, const char *help,
                       uint64_t value)
{
    declare(out, name, type, help);
    xp_buffer_printf(out, "%s %" PRIu64 "\n", name, value);
}

/* Exact, and with no trailing zeros, since a bucket is selected by this text: le="0.25". */
static void put_seconds(xp_buffer_t *out, uint64_t number, int digits)
{
    uint64_t one = 1;

    for (; digits > 0 && number % 10 == 0; digits--) {
        number /= 10;
    }
    for (int i = 0; i < digits; i++) {
        one *= 10;
    }
    xp_buffer_decimal(out, number / one);
    if (digits > 0) {
        xp_buffer_printf(out, ".%0*" PRIu64, digits, number % one);
    }
}

static void put_histogram(xp_buffer_t *out, const char *name, const histogram_t *histogram)
{
    uint64_t count = 0;

    for (int i = 0; i < histogram->size; i++) {
        count += histogram->counts[i];
        xp_buffer_printf(out, "%s_bucket{%s,le=\"", name, histogram->labels);
        if (i + 1 < histogram->size) {
            put_seconds(out, histogram->bounds[i], histogram->digits);
        } else {
            xp_buffer_text(out, "+Inf");
        }
        xp_buffer_printf(out, "\"} %" PRIu64 "\n", count);
    }
    xp_buffer_printf(out, "%s_sum{%s} ", name, histogram->labels);
    put_seconds(out, histogram->sum, histogram->digits);
    xp_buffer_printf(out, "\n%s_count{%s} %" PRIu64 "\n", name, histogram->labels, count);
}

static const char *label_value(const char *raw, apr_pool_t *pool)
{
    const char *text = xp_text_clean(raw, strlen(raw), pool);
    char *escaped = apr_palloc(pool, 2 * strlen(text) + 1);
    char *at = escaped;

    for (; *text != '\0'; text++) {
        if (*text == '\\' || *text == '"' || *text == '\n') {
            *at++ = '\\';
        }
        *at++ = (char)(*text == '\n' ? 'n' : *text);
    }
    *at = '\0';
    return escaped;
}

static void put_requests(xp_buffer_t *out, const xp_api_request_t *request)
{
    uint64_t counts[XP_TRAFFIC_BUCKETS];
    histogram_t histogram = {NULL, XP_TRAFFIC_BUCKETS, counts, xp_traffic_bounds_us, 0, 6};

    declare(out, REQUESTS, "histogram", "The site's requests, traced or not, by final status.");
    for (int class = 1; class <= XP_TRAFFIC_CLASSES; class ++) {
        histogram.labels = apr_psprintf(request->pool, "status=\"%dxx\"", class);
        xp_traffic_read(counts, &histogram.sum, &request->server->segment->traffic, class);
        put_histogram(out, REQUESTS, &histogram);
    }
}

static const char *site_labels(const json_t *row, apr_pool_t *pool)
{
    return apr_psprintf(pool, "vhost=\"%s\",endpoint=\"%s\"",
                        label_value(xp_json_string_at(row, "vhost"), pool),
                        label_value(xp_json_string_at(row, "endpoint"), pool));
}

static void put_endpoints(xp_buffer_t *out, const xp_api_request_t *request)
{
    const json_t *rows = json_object_get(xp_watch_status(request), "traffic");
    uint64_t counts[XP_TRAFFIC_BUCKETS];
    const json_t *row;
    size_t i;

    declare(out, ENDPOINTS, "histogram", "PHP's requests by site and endpoint, from their traces.");
    json_array_foreach(rows, i, row) {
        for (size_t bucket = 0; bucket < XP_TRAFFIC_BUCKETS; bucket++) {
            counts[bucket] = (uint64_t)json_integer_value(
                json_array_get(json_object_get(row, "buckets"), bucket));
        }
        put_histogram(out, ENDPOINTS,
                      &(histogram_t){site_labels(row, request->pool), XP_TRAFFIC_BUCKETS, counts,
                                     xp_traffic_bounds_us,
                                     (uint64_t)xp_json_number_at(row, "sum_us"), 6});
    }
    declare(out, FAILURES, "counter", "Those of them with a 5xx status or a fatal error.");
    json_array_foreach(rows, i, row) {
        xp_buffer_printf(out, FAILURES "{%s} %" PRId64 "\n", site_labels(row, request->pool),
                         xp_json_number_at(row, "failures"));
    }
}

static void put_incidents(xp_buffer_t *out, const xp_api_request_t *request)
{
    json_t *open = xp_json_keep(json_array(), request->pool);
    json_t *incidents;
    json_t *incident;
    size_t i;

    (void)xp_watch_list(&incidents, request, "incident");
    declare(out, "xprof_incident", "gauge", "1 for each incident that is open.");
    json_array_foreach(incidents, i, incident) {
        if (xp_record_time(incident, "end") == 0) {
            json_array_append(open, incident);
            xp_buffer_printf(out, "xprof_incident{id=\"%s\",kind=\"%s\",%s,muted=\"%s\"} 1\n",
                             label_value(xp_json_string_at(incident, "id"), request->pool),
                             label_value(xp_json_string_at(incident, "kind"), request->pool),
                             site_labels(incident, request->pool),
                             xp_json_dump(json_object_get(incident, "muted"), request->pool));
        }
    }
    declare(out, "xprof_incidents_open", "gauge", "Incidents that are open, by kind.");
    for (xp_signal_kind_t kind = 0; kind < XP_SIGNAL_KIND_COUNT; kind++) {
        int count = 0;

        json_array_foreach(open, i, incident) {
            count += xp_record_has(incident, "kind", xp_signal_name(kind));
        }
        xp_buffer_printf(out, "xprof_incidents_open{kind=\"%s\"} %d\n", xp_signal_name(kind),
                         count);
    }
}

static void put_monitor(xp_buffer_t *out, const xp_monitor_t *monitor, apr_pool_t *pool)
{
    const xp_mfa_t *mfa = &monitor->query.mfa;
    const xp_latency_t *latency = &monitor->slot->latency;
    uint64_t counts[MONITOR_BUCKETS] = {0};
    uint64_t bounds_ns[MONITOR_BUCKETS];
    const char *labels = apr_psprintf(
        pool, "mod=\"%s\",fun=\"%s\",arity=\"%s\"", label_value(mfa->mod, pool),
        label_value(mfa->fun, pool), mfa->arity == XP_ARITY_ANY ? "_" : apr_itoa(pool, mfa->arity));

    /* Bin 0 ends at 2^10 ns, so each even bin ends at a power of two. */
    for (int bin = 0; bin < XP_SAMPLE_BINS; bin++) {
        int bucket = (bin + 1) / BINS_PER_BUCKET;

        counts[bucket] += latency->totals.bins[bin];
        bounds_ns[bucket] = (uint64_t)(xp_sample_bin_end_us(bin) * XP_NS_PER_US + 0.5);
    }
    put_histogram(
        out, CALLS,
        &(histogram_t){labels, MONITOR_BUCKETS, counts, bounds_ns, latency->totals.sum_ns, 9});
}

static void put_monitors(xp_buffer_t *out, const xp_api_request_t *request)
{
    xp_monitor_table_t *table = xp_monitor_table(request->server->segment);
    const apr_array_header_t *monitors = xp_monitor_list(table, request->pool);
    xp_monitoring_state_t tracing = xp_monitor_tracing(table);

    put_single(out, "xprof_monitors", "gauge", "Monitors that exist.", (uint64_t)monitors->nelts);
    put_single(out, "xprof_monitors_paused", "gauge",
               "1 while monitors are paused, by request or for their cost.",
               tracing == XP_TRACING_PAUSED || tracing == XP_TRACING_OVERFLOW);
    declare(out, CALLS, "histogram", "Calls that each latency monitor has timed since it began.");
    for (int i = 0; i < monitors->nelts; i++) {
        const xp_monitor_t *monitor = &APR_ARRAY_IDX(monitors, i, xp_monitor_t);

        if (monitor->query.graph_type == XP_GRAPH_PERCENTILES) {
            put_monitor(out, monitor, request->pool);
        }
    }
}

static void put_health(xp_buffer_t *out, const xp_server_t *server)
{
    xp_segment_t *segment = server->segment;
    xp_session_t session;

    declare(out, "xprof_build_info", "gauge", "Always 1; the labels name the release and the MPM.");
    xp_buffer_printf(out, "xprof_build_info{version=\"%s\",mpm=\"%s\"} 1\n", XP_VERSION,
                     ap_show_mpm());
    put_single(out, "xprof_start_time_seconds", "gauge", "When httpd started, as Unix time.",
               (uint64_t)apr_time_sec(server->started));
    put_single(out, "xprof_collector_up", "gauge", "1 while the collector shows signs of life.",
               xp_segment_has_collector(segment));
    put_single(out, "xprof_collector_stalled", "gauge",
               "1 while the collector has been held up in one step for over ten seconds.",
               xp_collector_busy_ns(segment) > XP_COLLECTOR_STALL_NS);
    put_single(out, "xprof_collector_restarts_total", "counter",
               "Times that the collector died and was started again.", segment->collector.restarts);
    put_single(out, "xprof_prof_running", "gauge", "1 while a /prof session runs.",
               xp_session_current(&session, segment));

    declare(out, "xprof_dropped_total", "counter",
            "What the profiler dropped rather than harm the site, as in /api/health.");
    for (xp_counter_t counter = 0; counter < XP_COUNTER_COUNT; counter++) {
        xp_buffer_printf(out, "xprof_dropped_total{what=\"%s\"} %" PRIu64 "\n",
                         xp_counter_name(counter), (uint64_t)segment->counters[counter]);
    }
}

int xp_api_metrics(xp_api_request_t *request)
{
    xp_buffer_t *out = xp_buffer_create(request->pool);

    put_health(out, request->server);
    put_requests(out, request);
    put_endpoints(out, request);
    put_incidents(out, request);
    put_monitors(out, request);
    if (out->failed) {
        return xp_reply_failure(request, APR_ENOMEM, "writing metrics");
    }
    return xp_reply_bytes(request, HTTP_OK, CONTENT_TYPE, out->data, out->length);
}
