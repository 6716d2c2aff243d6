/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/watcher.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <apr_strings.h>

#include "engine/base/log.h"
#include "engine/base/text.h"
#include "engine/watch/deploys/releases.h"
#include "engine/watch/deploys/wordpress.h"
#include "engine/watch/detect/detector.h"
#include "engine/watch/records/files.h"
#include "engine/watch/traffic.h"
#include "engine/watch/upkeep.h"

#define SAVE_EVERY_NS (300 * XP_NS_PER_SECOND)
#define KEPT_FREE_MEMORY ((size_t)1 << 20)

/* At a restart, an alert that is under way gets this long, so that it is not sent twice. */
#define LAST_DELIVERY_NS (2 * XP_NS_PER_SECOND)
#define STOP_WAIT_NS (3 * XP_NS_PER_SECOND)

typedef struct {
    pthread_t thread;
    int stop; /* An eventfd. Nobody reads it, so both threads see it ready. */
    apr_pool_t *pool;
    apr_pool_t *scratch;
} thread_t;

struct xp_watcher_t {
    xp_watcher_config_t config;
    xp_records_t *records;
    xp_announcer_t *announcer;
    xp_wordpress_t *wordpress;

    pthread_mutex_t lock; /* Guards the next four. */
    xp_detector_t *detector;
    xp_releases_t *releases;
    xp_table_t traffic;
    bool must_save;

    thread_t watching;
    xp_incidents_t *incidents;
    xp_saturation_t saturation;
    uint64_t next_save_ns;

    thread_t upkeeping;
    xp_upkeep_t upkeep;
    uint64_t known_revision; /* Of the deploys that the releases were told of. */
};

xp_records_t *xp_watcher_records(xp_watcher_t *watcher)
{
    return watcher->records;
}

xp_announcer_t *xp_watcher_announcer(xp_watcher_t *watcher)
{
    return watcher->announcer;
}

void xp_watcher_add_deploy(xp_watcher_t *watcher, json_t *deploy)
{
    xp_records_put(watcher->records, deploy, xp_clock_wall_us());
    pthread_mutex_lock(&watcher->lock);
    xp_releases_note_deploy(watcher->releases, deploy);
    watcher->must_save = true;
    pthread_mutex_unlock(&watcher->lock);
}

void xp_watcher_label(xp_watcher_t *watcher, xp_trace_t *trace)
{
    xp_wordpress_note(watcher->wordpress, trace);
    pthread_mutex_lock(&watcher->lock);
    json_t *deploy = xp_releases_add(watcher->releases, trace);
    pthread_mutex_unlock(&watcher->lock);

    if (deploy != NULL) {
        xp_watcher_add_deploy(watcher, deploy);
        json_decref(deploy);
    }
}

void xp_watcher_add(xp_watcher_t *watcher, const xp_digest_t *digest)
{
    pthread_mutex_lock(&watcher->lock);
    xp_detector_add(watcher->detector, digest, xp_clock_wall_us());
    xp_endpoint_traffic_add(&watcher->traffic, &digest->summary);
    pthread_mutex_unlock(&watcher->lock);
}

json_t *xp_watcher_status(xp_watcher_t *watcher)
{
    json_t *receivers = xp_announcer_status(watcher->announcer);

    pthread_mutex_lock(&watcher->lock);
    json_t *status = json_pack("{so so}", "receivers", receivers, "traffic",
                               xp_endpoint_traffic_json(&watcher->traffic));
    pthread_mutex_unlock(&watcher->lock);
    return status;
}

/* What was learned. A deploy often restarts httpd, just when the history is needed. */

static void save_learned(xp_watcher_t *watcher, apr_pool_t *scratch)
{
    const char *state_dir = watcher->config.settings->state_dir;
    xp_buffer_t *baselines = xp_buffer_create(scratch);
    xp_buffer_t *releases = xp_buffer_create(scratch);

    pthread_mutex_lock(&watcher->lock);
    bool is_empty = xp_detector_series_count(watcher->detector) == 0;
    xp_detector_encode(baselines, watcher->detector);
    xp_releases_encode(releases, watcher->releases);
    pthread_mutex_unlock(&watcher->lock);

    if (!is_empty) {
        (void)xp_watch_file_write(state_dir, "baselines", baselines, scratch);
        (void)xp_watch_file_write(state_dir, "releases", releases, scratch);
    }
}

static xp_wire_t read_learned(const xp_watcher_t *watcher, const char *name, apr_pool_t *pool)
{
    xp_bytes_t bytes = {"", 0};

    if (xp_watch_file_read(&bytes, watcher->config.settings->state_dir, name, pool) == APR_EINVAL) {
        xp_log(XP_LOG_WARNING, 0, "the file watch/%s is damaged, so that is learned anew", name);
    }
    return xp_wire_open(bytes.data, bytes.length);
}

static void tell_deploys(xp_watcher_t *watcher, apr_pool_t *scratch)
{
    watcher->known_revision = xp_records_revision(watcher->records);

    const json_t *deploys = xp_view_list(xp_records_all(watcher->records, scratch), "deploy",
                                         xp_clock_wall_us(), scratch);
    pthread_mutex_lock(&watcher->lock);
    for (size_t i = 0; i < json_array_size(deploys); i++) {
        xp_releases_note_deploy(watcher->releases, json_array_get(deploys, i));
    }
    pthread_mutex_unlock(&watcher->lock);
}

static void resume(xp_watcher_t *watcher, apr_pool_t *scratch)
{
    xp_wire_t baselines = read_learned(watcher, "baselines", scratch);
    xp_wire_t releases = read_learned(watcher, "releases", scratch);
    const json_t *incident;
    size_t i;

    if (baselines.at < baselines.end) {
        (void)xp_detector_decode(watcher->detector, baselines);
    }
    if (releases.at < releases.end) {
        (void)xp_releases_decode(watcher->releases, releases);
    }
    tell_deploys(watcher, scratch);
    json_array_foreach(xp_incidents_current(watcher->incidents), i, incident) {
        if (xp_incident_is_open(incident) &&
            xp_record_has(incident, "kind", xp_signal_name(XP_SIGNAL_SATURATED))) {
            watcher->saturation = xp_saturation_resume(xp_record_time(incident, "start"));
        }
    }
}

/* The threads. */

/* @return false if the thread is to stop */
static bool rest(thread_t *thread)
{
    apr_pool_clear(thread->scratch);
    return poll(&(struct pollfd){.fd = thread->stop, .events = POLLIN}, 1, 1000) <= 0;
}

static void publish_problem(xp_watcher_t *watcher, apr_pool_t *scratch)
{
    const json_t *receivers = xp_json_keep(xp_announcer_status(watcher->announcer), scratch);
    xp_segment_t *segment = watcher->config.segment;
    apr_status_t rv = xp_records_problem(watcher->records);
    const char *problem =
        rv != APR_SUCCESS
            ? apr_psprintf(scratch, "Deploys and incidents cannot be saved: %pm. ", &rv)
            : "";
    const json_t *receiver;
    size_t i;

    pthread_mutex_lock(&watcher->lock);
    if (xp_detector_series_count(watcher->detector) == XP_MAX_SERIES) {
        problem = apr_psprintf(
            scratch, "%sOnly %d endpoints are watched for incidents, and there are more. ", problem,
            XP_MAX_SERIES);
    }
    pthread_mutex_unlock(&watcher->lock);
    json_array_foreach(receivers, i, receiver) {
        if (json_is_string(json_object_get(receiver, "problem"))) {
            problem =
                apr_psprintf(scratch, "%sAlerts do not reach receiver %d of XProfAlert (%s): %s. ",
                             problem, (int)i + 1, xp_json_string_at(receiver, "format"),
                             xp_json_string_at(receiver, "problem"));
        }
    }
    xp_text_copy(segment->watch_problem, sizeof segment->watch_problem, problem,
                 strlen(problem) - (problem[0] != '\0'));
}

static apr_array_header_t *find_signals(xp_watcher_t *watcher, int64_t now_us, apr_pool_t *scratch)
{
    pthread_mutex_lock(&watcher->lock);
    apr_array_header_t *signals = xp_detector_signals(watcher->detector, now_us, scratch);
    pthread_mutex_unlock(&watcher->lock);

    xp_saturation_look(&watcher->saturation, watcher->config.segment, watcher->config.list_inflight,
                       now_us, scratch);
    if (watcher->saturation.is_raised) {
        APR_ARRAY_PUSH(signals, xp_signal_t) =
            (xp_signal_t){.key = XP_SATURATION_KEY,
                          .kind = XP_SIGNAL_SATURATED,
                          .since_us = watcher->saturation.since_us,
                          .vhost = "",
                          .endpoint = ""};
    }
    return signals;
}

static size_t count_open(const json_t *incidents)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(incidents); i++) {
        count += xp_incident_is_open(json_array_get(incidents, i));
    }
    return count;
}

static void watch_once(xp_watcher_t *watcher, apr_pool_t *scratch)
{
    const xp_watcher_config_t *config = &watcher->config;
    json_t *current = xp_incidents_current(watcher->incidents);
    size_t known = json_array_size(current);
    size_t open = count_open(current);
    int64_t now_us = xp_clock_wall_us();
    bool has_backlog = xp_incidents_update(
        watcher->incidents, find_signals(watcher, now_us, scratch),
        (xp_inquiry_t){config->source, config->segment, config->list_inflight, now_us}, scratch);

    (void)xp_announcer_collect(watcher->announcer, current, now_us);
    xp_announcer_send(watcher->announcer, current, has_backlog, now_us, scratch);
    if (xp_incidents_save(watcher->incidents, now_us)) {
        (void)xp_records_save(watcher->records, scratch);
    }
    publish_problem(watcher, scratch);
    config->segment->watched_us = now_us;

    /* Otherwise a crash would make the next collector report the same deploy or incident again. */
    pthread_mutex_lock(&watcher->lock);
    bool must_save =
        watcher->must_save || json_array_size(current) > known || count_open(current) != open;
    watcher->must_save = false;
    pthread_mutex_unlock(&watcher->lock);

    if (must_save || xp_clock_now() >= watcher->next_save_ns) {
        save_learned(watcher, scratch);
        watcher->next_save_ns = xp_clock_now() + SAVE_EVERY_NS;
    }
}

static void *watch(void *argument)
{
    xp_watcher_t *watcher = argument;
    json_t *current = xp_incidents_current(watcher->incidents);

    while (rest(&watcher->watching)) {
        watch_once(watcher, watcher->watching.scratch);
    }
    for (uint64_t limit_ns = xp_clock_now() + LAST_DELIVERY_NS;
         xp_announcer_collect(watcher->announcer, current, xp_clock_wall_us()) &&
         xp_clock_now() < limit_ns;) {
        apr_sleep(apr_time_from_msec(10));
    }
    (void)xp_incidents_save(watcher->incidents, xp_clock_wall_us());
    return NULL;
}

static void *keep_up(void *argument)
{
    xp_watcher_t *watcher = argument;
    apr_pool_t *scratch = watcher->upkeeping.scratch;

    while (rest(&watcher->upkeeping)) {
        json_t *deploy = xp_wordpress_check(watcher->wordpress, xp_clock_wall_us(), scratch);

        if (deploy != NULL) {
            xp_watcher_add_deploy(watcher, xp_json_keep(deploy, scratch));
        }
        xp_records_maintain(watcher->records, xp_clock_wall_us(), scratch);
        if (xp_records_revision(watcher->records) != watcher->known_revision) {
            tell_deploys(watcher, scratch);
        }
        xp_upkeep_run(&watcher->upkeep, xp_clock_wall_us(), scratch);
    }
    return NULL;
}

static apr_status_t prepare_thread(thread_t *thread, int stop)
{
    apr_status_t rv = apr_pool_create_unmanaged(&thread->pool);

    thread->stop = stop;
    if (rv == APR_SUCCESS) {
        apr_allocator_max_free_set(apr_pool_allocator_get(thread->pool), KEPT_FREE_MEMORY);
        rv = apr_pool_create(&thread->scratch, thread->pool);
    }
    return rv;
}

apr_status_t xp_watcher_start(xp_watcher_t **started, const xp_watcher_config_t *config)
{
    const xp_settings_t *settings = config->settings;
    int stop = eventfd(0, EFD_CLOEXEC);
    apr_pool_t *pool;

    if (stop < 0) {
        return errno;
    }
    apr_status_t rv = apr_pool_create_unmanaged(&pool);
    if (rv != APR_SUCCESS) {
        return rv;
    }
    xp_watcher_t *watcher = apr_palloc(pool, sizeof *watcher);
    apr_pool_t *wordpress_pool; /* It grows under another lock than the rest. */

    *watcher = (xp_watcher_t){.config = *config, .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((rv = apr_pool_create_unmanaged(&wordpress_pool)) != APR_SUCCESS ||
        (rv = prepare_thread(&watcher->watching, stop)) != APR_SUCCESS ||
        (rv = prepare_thread(&watcher->upkeeping, stop)) != APR_SUCCESS) {
        return rv;
    }
    watcher->records = xp_records_open(settings, config->source.config.cluster, pool);
    watcher->announcer =
        xp_announcer_create(config->receivers, settings->host, watcher->records, pool);
    watcher->wordpress = xp_wordpress_open(settings->state_dir, wordpress_pool);
    watcher->detector = xp_detector_create(pool);
    watcher->releases = xp_releases_create(settings, pool);
    watcher->incidents = xp_incidents_open(watcher->records, pool);
    watcher->upkeep = (xp_upkeep_t){.records = watcher->records, .source = config->source};
    watcher->next_save_ns = xp_clock_now() + SAVE_EVERY_NS / 10;
    xp_endpoint_traffic_init(&watcher->traffic, pool);
    resume(watcher, watcher->watching.scratch);

    rv = pthread_create(&watcher->watching.thread, NULL, watch, watcher);
    rv = rv != 0 ? rv : pthread_create(&watcher->upkeeping.thread, NULL, keep_up, watcher);
    *started = watcher;
    return rv;
}

void xp_watcher_stop(xp_watcher_t *watcher)
{
    uint64_t limit_ns = xp_clock_now() + STOP_WAIT_NS;
    apr_pool_t *scratch;

    (void)eventfd_write(watcher->watching.stop, 1);
    if (apr_pool_create_unmanaged(&scratch) == APR_SUCCESS) {
        save_learned(watcher, scratch);
        while (pthread_tryjoin_np(watcher->watching.thread, NULL) != 0 &&
               xp_clock_now() < limit_ns) {
            apr_sleep(apr_time_from_msec(1));
        }
        (void)xp_records_save(watcher->records, scratch);
        apr_pool_destroy(scratch);
    }
}
