/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/worker_session.h"

#include <errno.h>
#include <unistd.h>

#include "engine/base/hot.h"
#include "engine/base/thread.h"
#include "engine/sampler/objects.h"
#include "engine/sampler/region.h"
#include "engine/sampler/source.h"

/* How often to look for threads and libraries that came or went. */
#define SURVEY_NS XP_NS_PER_SECOND
/* A process that has served nothing for this long stops ticking until its next request. */
#define PAUSE_AFTER_NS (100 * XP_NS_PER_MS)
#define PAUSED UINT64_MAX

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
    /* 0 while ticking, PAUSED, or the time that a request ended the pause. */
    _Atomic uint64_t resumed_ns;
} state XP_HOT_DATA;

static xp_thread_t *signalled_thread(const siginfo_t *info)
{
    xp_thread_t *thread = NULL;

    if (info->si_code == SI_TIMER && state.kind != XP_SOURCE_PERF) {
        thread = xp_thread_at((size_t)info->si_value.sival_int);
    } else if (info->si_code == POLL_HUP && state.kind == XP_SOURCE_PERF) {
        for (size_t i = 0; (thread = xp_thread_at(i)) && thread->counter != info->si_fd; i++) {
        }
    }
    return thread && thread->tid == xp_thread_id() ? thread : NULL;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int error = errno;
    xp_source_kind_t kind = state.kind;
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
    /* Block other signals during a sample, because httpd's handlers may exit the process. */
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
        state.tally->last_error = error;
        state.tally->failures++;
    }
}

static void unwatch(xp_thread_t *thread)
{
    if (sources[state.kind]->unwatch) {
        sources[state.kind]->unwatch(thread);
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
    xp_objects_refresh();
    xp_got_refresh();
    state.next_survey_ns = xp_clock_now() + SURVEY_NS;
}

static void watch_newcomers(void)
{
    const xp_sample_source_t *source = sources[state.kind];
    xp_thread_t *thread;

    for (size_t i = 0; (thread = xp_thread_at(i)); i++) {
        if (!thread->watched && thread->tid != 0 && xp_thread_hold(thread) && source->watch) {
            int error = source->watch(thread, &state.session);

            report(error && xp_thread_is_alive(thread) ? error : 0);
        }
    }
}

static void join(xp_segment_t *segment)
{
    uint64_t random = xp_clock_now();
    const xp_sample_source_t *source;

    state.kind = xp_event_at(state.session.options.event)->source;
    state.tally = &xp_sampler_region(segment)->tally;
    source = sources[state.kind];
    int error = source->on_signal ? take_signal() : 0;

    error = error ? error : xp_sampling_open(segment, &state.session);
    if (error) {
        return_signal();
        report(error);
        return;
    }
    state.next_tick_ns = xp_clock_now() + xp_random_below(&random, state.session.options.interval);
    state.last_busy_ns = xp_clock_now();
    state.resumed_ns = 0;
    state.active = true;
    if (source->hooks) {
        report(xp_got_install(source->hooks()));
    }
    survey();
    watch_newcomers();
    state.tally->joined++;
}

static void consider_joining(xp_segment_t *segment)
{
    xp_session_t session;

    if (!xp_session_read(&session, segment) || session.number == state.session.number) {
        return;
    }
    state.session = session;
    xp_workers_add_self(xp_sampler_region(segment)); /* In case the list was overwritten. */
    if (xp_session_remaining_ns(&session) > 0 &&
        (session.options.pid == 0 || session.options.pid == getpid())) {
        join(segment);
    }
}

/* How many ticks were due by then. A control thread that was kept from running misses none. */
static uint64_t take_ticks(uint64_t until)
{
    uint64_t interval = state.session.options.interval;
    uint64_t ticks = until < state.next_tick_ns ? 0 : 1 + (until - state.next_tick_ns) / interval;

    state.next_tick_ns += ticks * interval;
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

/*
 * Announce the pause before looking at the threads. A request does the reverse, so one of the two
 * always sees the other.
 */
static bool pause_if_idle(uint64_t now)
{
    if (now - state.last_busy_ns >= PAUSE_AFTER_NS) {
        state.resumed_ns = PAUSED;
    }
    if (is_any_busy()) {
        state.last_busy_ns = now;
        state.resumed_ns = 0;
    }
    return state.resumed_ns == PAUSED;
}

/* Returns when the next tick is due. */
static uint64_t tick(uint64_t now)
{
    uint64_t resumed = state.resumed_ns;
    xp_thread_t *thread;

    if (resumed == PAUSED) {
        return UINT64_MAX;
    }
    if (resumed) {
        take_ticks(resumed);
        state.last_busy_ns = now;
        state.resumed_ns = 0;
    }
    uint64_t ticks = take_ticks(now);

    for (size_t i = 0; ticks > 0 && (thread = xp_thread_at(i)); i++) {
        if (thread->watched) {
            sources[state.kind]->tick(thread, &state.session, ticks);
        }
    }
    return pause_if_idle(now) ? UINT64_MAX : state.next_tick_ns;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/*
 * If the session's record was overwritten, another may have begun. Leave without touching its
 * tally.
 */
static void leave_if_replaced(xp_segment_t *segment)
{
    static xp_session_tally_t unread;
    xp_session_t session;

    if (xp_session_read(&session, segment) && session.number != state.session.number) {
        state.tally = &unread;
        xp_worker_session_leave();
    }
}

uint64_t xp_worker_session_update(xp_segment_t *segment)
{
    if (state.active) {
        xp_session_note_stop(&state.session, segment);
        leave_if_replaced(segment);
    }
    if (state.active && xp_session_remaining_ns(&state.session) == 0) {
        xp_worker_session_leave();
    }
    if (!state.active) {
        consider_joining(segment);
    }
    if (!state.active) {
        return 0;
    }
    uint64_t now = xp_clock_now();

    if (now >= state.next_survey_ns) {
        survey();
    }
    watch_newcomers();
    uint64_t next = earlier(state.next_survey_ns, xp_session_deadline(&state.session));

    return sources[state.kind]->tick ? earlier(next, tick(now)) : next;
}

void xp_worker_session_leave(void)
{
    xp_thread_t *thread;

    if (!atomic_exchange(&state.active, false)) {
        return;
    }
    for (size_t i = 0; (thread = xp_thread_at(i)); i++) {
        if (thread->watched) {
            unwatch(thread);
        }
    }
    xp_sampling_close();
    state.tally->left++;
    return_signal();
    xp_got_remove();
}

bool xp_worker_session_needs_waking(const xp_thread_t *thread)
{
    uint64_t paused = PAUSED;

    if (!state.active) {
        return false;
    }
    bool resumed = state.resumed_ns == PAUSED &&
                   atomic_compare_exchange_strong(&state.resumed_ns, &paused, xp_clock_now());

    /* A thread that is newer than the session need not wait for the next survey. */
    return resumed || !thread->watched;
}
