/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/worker_session.h"

#include <errno.h>
#include <unistd.h>

#include "engine/base/hot.h"
#include "engine/sampler/region.h"
#include "engine/sampler/source.h"

/* How often to look for threads and libraries that came or went. */
#define SURVEY_NS XP_NS_PER_SECOND
/* A process that has served nothing for this long stops ticking until its next request. */
#define DOZE_AFTER_NS (100 * XP_NS_PER_MS)
#define DOZING UINT64_MAX

static const xp_sample_source_t *const sources[XP_SOURCE_NONE] = {
    [XP_SOURCE_CPU] = &xp_cpu_source,     [XP_SOURCE_WALL] = &xp_wall_source,
    [XP_SOURCE_ALLOC] = &xp_alloc_source, [XP_SOURCE_LOCK] = &xp_lock_source,
    [XP_SOURCE_PERF] = &xp_perf_source,
};

static struct {
    _Atomic bool active;
    _Atomic xp_source_kind_t kind;
    xp_session_t session; /* The latest that was seen, joined or not. */
    xp_session_tally_t *tally;
    uint64_t next_survey_ns;
    uint64_t next_tick_ns;
    uint64_t last_busy_ns;
    _Atomic uint64_t roused_ns; /* DOZING, when a request ended the doze, or 0 while ticking. */
} part XP_HOT_DATA;

static xp_thread_t *signalled_thread(const siginfo_t *info)
{
    xp_thread_t *thread = NULL;

    if (info->si_code == SI_TIMER && part.kind != XP_SOURCE_PERF) {
        thread = xp_thread_at((size_t)info->si_value.sival_int);
    } else if (info->si_code == POLL_HUP && part.kind == XP_SOURCE_PERF) {
        for (size_t i = 0; (thread = xp_thread_at(i)) && thread->counter != info->si_fd; i++) {
        }
    }
    return thread && thread->tid == gettid() ? thread : NULL;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int error = errno;
    xp_source_kind_t kind = part.kind;
    const xp_session_t *session = xp_sampling_session(kind);
    xp_thread_t *thread = session && sources[kind]->on_signal ? signalled_thread(info) : NULL;

    (void)number;
    if (thread) {
        xp_position_t position = {0};

        xp_registers_of_signal(&position.registers, context);
        sources[kind]->on_signal(thread, session, info, &position);
    }
    errno = error;
}

static int take_signal(void)
{
    struct sigaction action;

    sigaction(XP_SAMPLE_SIGNAL, NULL, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
        return action.sa_sigaction == on_signal ? 0 : EBUSY;
    }
    action = (struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    /* Other handlers wait for ours, since httpd's may exit the process from where they are. */
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    return sigaction(XP_SAMPLE_SIGNAL, &action, NULL) == 0 ? 0 : errno;
}

/* With the default action back, the kernel discards a late signal and wakes nobody for it. */
static void return_signal(void)
{
    struct sigaction action;

    sigaction(XP_SAMPLE_SIGNAL, NULL, &action);
    if (action.sa_sigaction == on_signal) {
        (void)signal(XP_SAMPLE_SIGNAL, SIG_DFL);
    }
}

static void report(int error)
{
    if (error) {
        part.tally->last_error = error;
        part.tally->failures++;
    }
}

static void unwatch(xp_thread_t *thread)
{
    if (sources[part.kind]->unwatch) {
        sources[part.kind]->unwatch(thread);
    }
    xp_thread_release(thread);
}

static void survey(void)
{
    xp_thread_t *thread;

    for (size_t i = 0; (thread = xp_thread_at(i)); i++) {
        if (thread->watched && !xp_thread_is_alive(thread)) {
            unwatch(thread);
        }
    }
    xp_threads_discover();
    xp_got_refresh();
    part.next_survey_ns = xp_clock_now() + SURVEY_NS;
}

static void watch_newcomers(void)
{
    const xp_sample_source_t *source = sources[part.kind];
    xp_thread_t *thread;

    for (size_t i = 0; (thread = xp_thread_at(i)); i++) {
        if (!thread->watched && thread->tid != 0 && xp_thread_hold(thread) && source->watch) {
            int error = source->watch(thread, &part.session);

            report(error && xp_thread_is_alive(thread) ? error : 0);
        }
    }
}

static void join(xp_segment_t *segment)
{
    uint64_t random = xp_clock_now();
    const xp_sample_source_t *source;

    part.kind = xp_event_at(part.session.options.event)->source;
    part.tally = &xp_sampler_region(segment)->tally;
    source = sources[part.kind];
    int error = source->on_signal ? take_signal() : 0;

    error = error ? error : xp_sampling_open(segment, &part.session);
    if (error) {
        return_signal();
        report(error);
        return;
    }
    part.next_tick_ns = xp_clock_now() + xp_random_below(&random, part.session.options.interval);
    part.last_busy_ns = xp_clock_now();
    part.roused_ns = 0;
    part.active = true;
    if (source->hooks) {
        report(xp_got_install(source->hooks()));
    }
    survey();
    watch_newcomers();
    part.tally->joined++;
}

static void consider_joining(xp_segment_t *segment)
{
    xp_session_t session;

    if (!xp_session_read(&session, segment) || session.number == part.session.number) {
        return;
    }
    part.session = session;
    xp_workers_add_self(xp_sampler_region(segment)); /* In case the list was overwritten. */
    if (xp_session_remaining_ns(&session) > 0 &&
        (session.options.pid == 0 || session.options.pid == getpid())) {
        join(segment);
    }
}

/* How many ticks were due by then. A control thread that was kept from running misses none. */
static uint64_t take_ticks(uint64_t until)
{
    uint64_t interval = part.session.options.interval;
    uint64_t ticks = until < part.next_tick_ns ? 0 : 1 + (until - part.next_tick_ns) / interval;

    part.next_tick_ns += ticks * interval;
    return ticks;
}

static bool is_any_busy(void)
{
    xp_thread_t *thread;

    for (size_t i = 0; (thread = xp_thread_at(i)); i++) {
        if (thread->work) {
            return true;
        }
    }
    return false;
}

/* The doze is announced before the threads are looked at, the reverse of a request's order. */
static bool start_dozing(uint64_t now)
{
    if (now - part.last_busy_ns >= DOZE_AFTER_NS) {
        part.roused_ns = DOZING;
    }
    if (is_any_busy()) {
        part.last_busy_ns = now;
        part.roused_ns = 0;
    }
    return part.roused_ns == DOZING;
}

/* Returns when the next tick is due. */
static uint64_t tick(uint64_t now)
{
    uint64_t roused = part.roused_ns;
    xp_thread_t *thread;

    if (roused == DOZING) {
        return UINT64_MAX;
    }
    if (roused) {
        take_ticks(roused);
        part.last_busy_ns = now;
        part.roused_ns = 0;
    }
    uint64_t ticks = take_ticks(now);

    for (size_t i = 0; ticks > 0 && (thread = xp_thread_at(i)); i++) {
        if (thread->watched) {
            sources[part.kind]->tick(thread, &part.session, ticks);
        }
    }
    return start_dozing(now) ? UINT64_MAX : part.next_tick_ns;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Ours was lost to a scribble on the segment, and the tally is now another session's. */
static void give_way_to_successor(xp_segment_t *segment)
{
    static xp_session_tally_t unread;
    xp_session_t session;

    if (xp_session_read(&session, segment) && session.number != part.session.number) {
        part.tally = &unread;
        xp_worker_session_leave();
    }
}

uint64_t xp_worker_session_update(xp_segment_t *segment)
{
    if (part.active) {
        give_way_to_successor(segment);
    }
    if (part.active && xp_session_remaining_ns(&part.session) == 0) {
        xp_worker_session_leave();
    }
    if (!part.active) {
        consider_joining(segment);
    }
    if (!part.active) {
        return 0;
    }
    uint64_t now = xp_clock_now();

    if (now >= part.next_survey_ns) {
        survey();
    }
    watch_newcomers();
    uint64_t next = earlier(part.next_survey_ns, xp_session_deadline(&part.session));

    return sources[part.kind]->tick ? earlier(next, tick(now)) : next;
}

void xp_worker_session_leave(void)
{
    xp_thread_t *thread;

    if (!atomic_exchange(&part.active, false)) {
        return;
    }
    for (size_t i = 0; (thread = xp_thread_at(i)); i++) {
        if (thread->watched) {
            unwatch(thread);
        }
    }
    xp_sampling_close();
    part.tally->left++;
    return_signal();
    xp_got_remove();
}

bool xp_worker_session_needs_waking(const xp_thread_t *thread)
{
    uint64_t dozing = DOZING;

    if (!part.active) {
        return false;
    }
    bool roused = part.roused_ns == DOZING &&
                  atomic_compare_exchange_strong(&part.roused_ns, &dozing, xp_clock_now());

    /* A thread that is newer than the session need not wait for the next survey. */
    return roused || !thread->watched;
}
