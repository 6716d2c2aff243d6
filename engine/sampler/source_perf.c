/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/source.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/sampler/blocking.h"

/* An overflow disables the counter until the handler is done, so the handler is not counted. */
static int allow_one_overflow(int counter)
{
    return ioctl(counter, PERF_EVENT_IOC_REFRESH, 1);
}

static int watch(xp_thread_t *thread, const xp_session_t *session)
{
    struct f_owner_ex owner = {F_OWNER_TID, thread->tid};
    int counter = xp_event_open_counter(xp_event_at(session->options.event),
                                        session->options.interval, thread->tid);

    if (counter < 0) {
        return errno;
    }
    thread->counter = counter;
    if (fcntl(counter, F_SETSIG, XP_SAMPLE_SIGNAL) != 0 ||
        fcntl(counter, F_SETOWN_EX, &owner) != 0 || fcntl(counter, F_SETFL, O_ASYNC) != 0 ||
        allow_one_overflow(counter) != 0) {
        return errno;
    }
    return 0;
}

/*
 * The handler takes the descriptor out of the slot while it uses it, so that it never reads from a
 * number that was closed and then reused by the site.
 */
enum {
    COUNTER_NONE = -1,
    COUNTER_IN_USE = -2
};

static void unwatch(xp_thread_t *thread)
{
    int counter;

    do {
        counter = thread->counter;
        if (counter == COUNTER_IN_USE) {
            nanosleep(&(struct timespec){0, XP_NS_PER_MS}, NULL);
        }
    } while (counter == COUNTER_IN_USE ||
             !atomic_compare_exchange_strong(&thread->counter, &counter, COUNTER_NONE));
    if (counter >= 0) {
        /* Closing alone would not stop it, if a forked child holds a copy. */
        ioctl(counter, PERF_EVENT_IOC_DISABLE, 0);
        close(counter);
    }
}

static void on_signal(xp_thread_t *thread, const xp_session_t *session, const siginfo_t *info,
                      const xp_position_t *position)
{
    int counter = info->si_fd;
    uint64_t total;

    if (counter < 0 ||
        !atomic_compare_exchange_strong(&thread->counter, &counter, COUNTER_IN_USE)) {
        return;
    }
    xp_sample_prepare_self(thread, session);
    if (syscall(SYS_read, counter, &total, sizeof(total)) == sizeof(total) &&
        total > thread->counted) {
        uint64_t events = total - thread->counted;
        uint64_t samples = events / session->options.interval;

        thread->counted = total;
        xp_sample_self(thread, position, (xp_weight_t){samples ? samples : 1, events});
    }
    uint64_t period = xp_pace_next(&thread->pace, session->options.interval);

    if (period != thread->period) {
        thread->period = period;
        ioctl(counter, PERF_EVENT_IOC_PERIOD, &period);
    }
    allow_one_overflow(counter);
    thread->counter = counter;
}

const xp_sample_source_t xp_perf_source = {
    .hooks = xp_blocking_interruptible_hooks,
    .watch = watch,
    .unwatch = unwatch,
    .on_signal = on_signal,
};
