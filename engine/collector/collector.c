/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/collector/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <curl/curl.h>

#include "engine/base/log.h"

#define DRAIN_PERIOD_MS 100
#define BUSY_DRAIN_PERIOD_MS 20
#define WORK_PERIOD_NS (200 * XP_NS_PER_MS)
#define ROUNDS_PER_SETTINGS_CHECK 10
#define GRACE_SECONDS 10
#define MAX_SERVICES 16
#define KEPT_FREE_MEMORY (4 * XP_MIB)

typedef struct {
    const xp_service_t *service;
    void *state;
} running_t;

typedef struct {
    const xp_collector_t *collector;
    running_t running[MAX_SERVICES];
    int count;
    int stop_signals; /* A signalfd. Nobody reads it, so both threads see it ready. */
    uint32_t pid;
    uint64_t settings_hash;
    uint64_t rounds; /* of work */
} loop_t;

static void start_services(loop_t *loop, const xp_service_t *const *services)
{
    for (const xp_service_t *const *at = services; *at && loop->count < MAX_SERVICES; at++) {
        running_t running = {*at, NULL};
        apr_status_t rv = (*at)->start ? (*at)->start(&running.state, loop->collector) : 0;

        if (rv == APR_SUCCESS) {
            loop->running[loop->count++] = running;
        } else {
            xp_log(XP_LOG_ERROR, rv, "the collector runs without its %s service", (*at)->name);
        }
    }
}

static void drain(const loop_t *loop)
{
    loop->collector->segment->collector.heartbeat_ns = xp_clock_now();
    for (int i = 0; i < loop->count; i++) {
        if (loop->running[i].service->drain) {
            loop->running[i].service->drain(loop->running[i].state);
        }
    }
}

/** Each wake-up costs cold caches, so they are few, and one comes as each second begins. */
static int time_to_next_drain_ms(const loop_t *loop)
{
    int period = DRAIN_PERIOD_MS;

    for (int i = 0; i < loop->count; i++) {
        const running_t *running = &loop->running[i];

        if (running->service->is_busy && running->service->is_busy(running->state)) {
            period = BUSY_DRAIN_PERIOD_MS;
        }
    }
    return period - (int)(xp_clock_wall_us() / 1000 % period);
}

static void *drain_until_stopped(void *argument)
{
    const loop_t *loop = argument;
    struct pollfd stop = {.fd = loop->stop_signals, .events = POLLIN};

    do {
        drain(loop);
    } while (poll(&stop, 1, time_to_next_drain_ms(loop)) <= 0);

    alarm(GRACE_SECONDS); /* The next collector is waiting. */
    drain(loop);
    return NULL;
}

static void mark_progress(const loop_t *loop)
{
    loop->collector->segment->collector.work_heartbeat_ns = xp_clock_now();
}

uint64_t xp_collector_busy_ns(const xp_segment_t *segment)
{
    uint64_t progress = segment->collector.work_heartbeat_ns;
    uint64_t now = xp_clock_now();

    return xp_segment_has_collector(segment) && progress < now ? now - progress : 0;
}

static void work(const loop_t *loop, apr_pool_t *scratch)
{
    for (int i = 0; i < loop->count; i++) {
        if (loop->running[i].service->work) {
            loop->running[i].service->work(loop->running[i].state, scratch);
            apr_pool_clear(scratch);
            mark_progress(loop);
        }
    }
}

static apr_status_t run_command(xp_bytes_t *reply, const char *name, xp_bytes_t request,
                                void *context, apr_pool_t *pool)
{
    const loop_t *loop = context;

    for (int i = 0; i < loop->count; i++) {
        const xp_command_t *command = loop->running[i].service->commands;

        for (; command && command->name; command++) {
            if (strcmp(command->name, name) == 0) {
                return command->run(reply, loop->running[i].state, request, pool);
            }
        }
    }
    return APR_ENOTIMPL;
}

/** Any process may overwrite the header. The settings are 20 KB, so they are compared seldom. */
static void repair_header(loop_t *loop)
{
    const xp_collector_t *collector = loop->collector;
    xp_segment_t *segment = collector->segment;
    bool checks_settings = ++loop->rounds % ROUNDS_PER_SETTINGS_CHECK == 0;

    if (!xp_segment_is_published(segment, collector->epoch, loop->settings_hash) ||
        (checks_settings &&
         // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the hash covers padding too
         memcmp(&segment->settings, collector->settings, sizeof segment->settings) != 0)) {
        loop->settings_hash = xp_segment_publish(segment, collector->epoch, collector->settings);
    }
    segment->collector.pid = loop->pid;
}

static void work_until_stopped(loop_t *loop, const xp_channel_t *channel, apr_pool_t *scratch)
{
    struct pollfd watched[] = {{.fd = loop->stop_signals, .events = POLLIN},
                               {.fd = channel->listener, .events = POLLIN}};
    uint64_t next_work = 0;

    while (!watched[0].revents) {
        if (watched[1].revents) {
            xp_channel_serve(channel, run_command, loop, scratch);
            apr_pool_clear(scratch);
        }
        mark_progress(loop);
        uint64_t now = xp_clock_now();
        if (now >= next_work) {
            next_work = now + WORK_PERIOD_NS;
            repair_header(loop);
            work(loop, scratch);
            now = xp_clock_now();
        }
        (void)poll(watched, 2, now < next_work ? (int)((next_work - now) / XP_NS_PER_MS) + 1 : 0);
    }
}

/** Ignore what httpd sends to its process group for other ends, and turn stops into a file. */
static int take_over_signals(void)
{
    static const int ignored[] = {SIGHUP, SIGUSR1, SIGWINCH, SIGPIPE, SIGXFSZ};
    static const int restored[] = {SIGALRM, SIGCHLD, SIGTERM, SIGINT};
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    pthread_sigmask(SIG_SETMASK, &stops, NULL);
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++) {
        (void)signal(ignored[i], SIG_IGN);
    }
    for (size_t i = 0; i < sizeof restored / sizeof *restored; i++) {
        (void)signal(restored[i], SIG_DFL);
    }
    return signalfd(-1, &stops, SFD_CLOEXEC);
}

/** @return false if told to stop first */
static bool wait_for_turn(int turn, int stop_signals)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    struct pollfd stop = {.fd = stop_signals, .events = POLLIN};

    while (fcntl(turn, F_SETLK, &lock) != 0) {
        if (poll(&stop, 1, 5) > 0) {
            return false;
        }
    }
    return true;
}

apr_status_t xp_collector_run(const xp_collector_t *collector, const xp_service_t *const *services,
                              const xp_channel_t *channel, int turn)
{
    loop_t loop = {
        .collector = collector, .stop_signals = take_over_signals(), .pid = (uint32_t)getpid()};
    apr_pool_t *scratch;
    pthread_t drainer;

    if (loop.stop_signals < 0) {
        return errno;
    }
    if (!wait_for_turn(turn, loop.stop_signals)) {
        return APR_SUCCESS;
    }
    apr_allocator_max_free_set(apr_pool_allocator_get(collector->pool), KEPT_FREE_MEMORY);
    apr_status_t rv = apr_pool_create(&scratch, collector->pool);
    if (rv != APR_SUCCESS) {
        return rv;
    }
    /* Before 7.84, libcurl's first use is not safe in two threads at once. */
    if (collector->receivers != NULL || collector->cluster != NULL) {
        (void)curl_global_init(CURL_GLOBAL_DEFAULT);
    }
    start_services(&loop, services);
    mark_progress(&loop);
    rv = pthread_create(&drainer, NULL, drain_until_stopped, &loop);
    if (rv != 0) {
        return rv;
    }
    work_until_stopped(&loop, channel, scratch);
    pthread_join(drainer, NULL);
    work(&loop, scratch);
    for (int i = loop.count - 1; i >= 0; i--) {
        if (loop.running[i].service->stop) {
            loop.running[i].service->stop(loop.running[i].state);
        }
    }
    return APR_SUCCESS;
}
