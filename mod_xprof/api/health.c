/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/health.h"

#include <errno.h>
#include <unistd.h>

#include <ap_mpm.h>
#include <apr_strings.h>

#include "engine/collector/collector.h"
#include "engine/store/store.h"

#include "mod_xprof/api/callgraph/routes.h"
#include "mod_xprof/api/probe_problems.h"
#include "mod_xprof/source_links.h"
#include "mod_xprof/api/trace/render.h"

#include "engine/sampler/region.h"
#include "engine/services/gaps.h"
#include "engine/services/stores.h"

#define DROP_MEMORY_US apr_time_from_sec(600)
#define REACH_TIME_LIMIT_NS (200 * XP_NS_PER_MS)
#define LISTED_GAPS 20

static void add_problem(json_t *health, const char *message)
{
    json_array_append_new(json_object_get(health, "problems"), xp_json_text(message));
}

static void describe_server(json_t *health, const xp_api_request_t *request)
{
    const xp_server_t *server = request->server;

    json_object_set_new(health, "server",
                        json_pack("{so ss si sI}", "host", xp_json_text(server->settings->host),
                                  "mpm", ap_show_mpm(), "pid", (int)server->parent, "started",
                                  (json_int_t)apr_time_sec(server->started)));
    if (access(server->settings->state_dir, W_OK | X_OK) != 0) {
        apr_status_t rv = errno;

        add_problem(health, apr_psprintf(request->pool,
                                         "Nothing can be stored in %s: %pm. XProfStateDir must "
                                         "name a directory that httpd's user can write.",
                                         server->settings->state_dir, &rv));
    }
}

static void describe_collector(json_t *health, const xp_segment_t *segment, apr_pool_t *pool)
{
    uint64_t busy_ns = xp_collector_busy_ns(segment);
    pid_t pid = (pid_t)segment->collector.pid;
    bool running = xp_segment_has_collector(segment) && pid > 0 && getpgid(pid) >= 0;
    bool stalled = running && busy_ns > XP_COLLECTOR_STALL_NS;

    json_object_set_new(health, "collector",
                        json_pack("{sb sb so sI}", "running", running, "stalled", stalled, "pid",
                                  running ? json_integer(pid) : json_null(), "restarts",
                                  (json_int_t)segment->collector.restarts));
    if (!running) {
        add_problem(health, "The collector is not running, so nothing is stored and charts stand "
                            "still. httpd starts another by itself; its error log has the cause.");
    }
    if (stalled) {
        add_problem(health,
                    apr_psprintf(pool,
                                 "The collector has been stalled for %u seconds, so nothing "
                                 "is stored and new traces will be dropped. Check the disk "
                                 "that holds XProfStateDir.",
                                 (unsigned)(busy_ns / XP_NS_PER_SECOND)));
    }
}

static json_t *describe_probe(const xp_probe_info_t *info, int64_t last_seen)
{
    const char *timing = info->timing == XP_TIMING_PATCH      ? "patch"
                         : info->timing == XP_TIMING_OBSERVER ? "observer"
                                                              : "none";

    return json_pack("{so so so ss so sI}", "sapi", xp_json_field(info->sapi, sizeof info->sapi),
                     "php_version", xp_json_field(info->php_version, sizeof info->php_version),
                     "version", xp_json_field(info->version, sizeof info->version), "monitors",
                     timing, "message", xp_json_text(info->message[0] ? info->message : NULL),
                     "last_seen", (json_int_t)last_seen);
}

static void describe_probes(json_t *health, const xp_segment_t *segment)
{
    json_t *probes = json_array();

    for (int i = 0; i < XP_PROBE_REGISTRY_SIZE; i++) {
        xp_probe_info_t info;
        int64_t last_seen;

        if (xp_probe_registry_read(&info, &last_seen, &segment->probes, i)) {
            json_array_append_new(probes, describe_probe(&info, last_seen));
        }
    }
    json_object_set_new(health, "probes", probes);
}

static void describe_session(json_t *health, xp_segment_t *segment)
{
    const xp_session_tally_t *tally = &xp_sampler_region(segment)->tally;
    xp_session_t session;

    json_object_set_new(health, "session",
                        !xp_session_current(&session, segment)
                            ? json_null()
                            : json_pack("{ss sI sI}", "event",
                                        xp_event_at(session.options.event)->name, "processes",
                                        (json_int_t)tally->joined, "samples",
                                        (json_int_t)(tally->samples & INT64_MAX)));
}

static json_t *time_or_null(int64_t time_us)
{
    return time_us > 0 ? xp_json_seconds(time_us) : json_null();
}

/* @return null if the store keeps all classes alike, or cannot be read at present */
static json_t *describe_reach(const xp_store_t *store, const xp_store_config_t *config,
                              apr_pool_t *parent)
{
    static const char *const names[XP_CLASS_COUNT] = {[XP_CLASS_ROUTINE] = "routine",
                                                      [XP_CLASS_CLIENT_ERROR] = "client_errors",
                                                      [XP_CLASS_SLOW_OR_FAILED] = "slow_or_failed"};
    xp_reach_t reach[XP_CLASS_COUNT];
    xp_store_reader_t *reader;
    apr_pool_t *pool;

    apr_pool_create(&pool, parent);
    bool is_known = store->reach != NULL &&
                    store->open_reader(&reader, config, xp_clock_now() + REACH_TIME_LIMIT_NS,
                                       pool) == APR_SUCCESS &&
                    store->reach(reach, reader) == APR_SUCCESS;
    json_t *classes = is_known ? json_object() : json_null();

    apr_pool_destroy(pool);
    for (int i = 0; is_known && i < XP_CLASS_COUNT; i++) {
        json_object_set_new(classes, names[i],
                            json_pack("{so so}", "oldest", time_or_null(reach[i].oldest_us),
                                      "thinned_until", time_or_null(reach[i].thinned_us)));
    }
    return classes;
}

static void describe_gaps(json_t *health, const xp_api_request_t *request)
{
    const xp_server_t *server = request->server;
    const apr_array_header_t *gaps =
        xp_gaps_read(server->segment, server->settings->state_dir, request->pool);
    json_t *list = json_array();
    int64_t lately = 0;

    for (int i = gaps->nelts - 1; i >= 0 && json_array_size(list) < LISTED_GAPS; i--) {
        const xp_gap_t *gap = XP_AT(gaps, i, xp_gap_t);

        xp_accumulate(&lately,
                      gap->end_us > xp_clock_wall_us() - DROP_MEMORY_US ? gap->dropped : 0);
        json_array_append_new(
            list, json_pack("{so so sI sI}", "start", xp_json_seconds(gap->start_us), "end",
                            xp_json_seconds(gap->end_us), "dropped", (json_int_t)gap->dropped,
                            "unstored", (json_int_t)gap->unstored));
    }
    json_object_set_new(json_object_get(health, "store"), "gaps", list);
    if (lately > 0) {
        add_problem(health, apr_psprintf(request->pool,
                                         "%" APR_INT64_T_FMT
                                         " traces were dropped lately, because they came faster "
                                         "than the collector took them. Figures for that time are "
                                         "incomplete. If this recurs, lower XProfTrace.",
                                         lately));
    }
}

static void describe_store(json_t *health, const xp_api_request_t *request)
{
    const xp_server_t *server = request->server;
    xp_store_config_t config;
    const xp_store_t *store = xp_store_choose(&config, server->settings, server->cluster);
    const char *problem = apr_pstrndup(request->pool, server->segment->store.problem,
                                       sizeof server->segment->store.problem);
    const char *graphs_problem = apr_pstrndup(request->pool, server->segment->store.graphs_problem,
                                              sizeof server->segment->store.graphs_problem);

    json_object_set_new(health, "store",
                        json_pack("{ss sI sI sI}", "backend", store->name, "bytes",
                                  (json_int_t)store->disk_bytes(&config, request->pool),
                                  "max_bytes", (json_int_t)config.max_bytes, "max_age",
                                  (json_int_t)apr_time_sec(config.max_age_us)));
    json_object_set_new(json_object_get(health, "store"), "reach",
                        describe_reach(store, &config, request->pool));
    if (problem[0] != '\0') {
        add_problem(health, apr_psprintf(request->pool, "Traces cannot be stored: %s.", problem));
    }
    if (graphs_problem[0] != '\0') {
        add_problem(health, apr_psprintf(request->pool, "Call graphs cannot be %s: %s.",
                                         server->cluster ? "sent" : "stored", graphs_problem));
    }
}

static void describe_watching(json_t *health, const xp_api_request_t *request)
{
    const xp_segment_t *segment = request->server->segment;

    json_object_set_new(json_object_get(health, "collector"), "watched",
                        time_or_null(segment->watched_us));
    if (segment->watch_problem[0] != '\0') {
        add_problem(health, apr_pstrndup(request->pool, segment->watch_problem,
                                         sizeof segment->watch_problem));
    }
}

static void describe_drops(json_t *health, const xp_segment_t *segment)
{
    json_t *dropped = json_object();

    for (xp_counter_t counter = 0; counter < XP_COUNTER_COUNT; counter++) {
        json_object_set_new(dropped, xp_counter_name(counter),
                            json_integer((json_int_t)(segment->counters[counter] & INT64_MAX)));
    }
    json_object_set_new(health, "dropped", dropped);
}

/* Counts, paths and the causes of problems may tell of other sites, so they are left out. */
static void describe_sites(json_t *health, const xp_api_request_t *request)
{
    const xp_segment_t *segment = request->server->segment;
    const apr_array_header_t *names = request->sites->names;
    json_t *sites = json_array();

    for (int i = 0; i < names->nelts; i++) {
        json_array_append_new(sites, xp_json_text(APR_ARRAY_IDX(names, i, const char *)));
    }
    json_object_set_new(health, "sites", sites);
    if (!xp_segment_has_collector(segment) ||
        xp_collector_busy_ns(segment) > XP_COLLECTOR_STALL_NS ||
        segment->store.problem[0] != '\0') {
        add_problem(health, "Traces are not being stored at present. Tell the server's operator.");
    }
}

int xp_api_health(xp_api_request_t *request)
{
    json_t *health = json_pack("{ss s[] sn}", "version", XP_VERSION, "problems", "sites");

    json_object_set_new(health, "source_links", xp_source_links_json(request->r));
    if (request->sites) {
        describe_sites(health, request);
        return xp_reply_json(request, HTTP_OK, health);
    }
    describe_server(health, request);
    describe_collector(health, request->server->segment, request->pool);
    describe_probes(health, request->server->segment);
    xp_api_add_probe_problems(json_object_get(health, "problems"), request->server->segment,
                              request->pool);
    describe_session(health, request->server->segment);
    describe_store(health, request);
    describe_gaps(health, request);
    describe_watching(health, request);
    json_object_set_new(health, "callgraphs", xp_api_callgraphs_health(request));
    describe_drops(health, request->server->segment);
    return xp_reply_json(request, HTTP_OK, health);
}
