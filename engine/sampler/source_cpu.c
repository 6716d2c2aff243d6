/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/source.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's name for a thread's clock; pthread_getcpuclockid would need a pthread_t. */
static clockid_t clock_of(const xp_thread_t *thread)
{
    const unsigned per_thread_scheduler_clock = 6;

    return (clockid_t)(~(unsigned)thread->tid << 3 | per_thread_scheduler_clock);
}

static struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / XP_NS_PER_SECOND), (long)(ns % XP_NS_PER_SECOND)};
}

uint64_t xp_cpu_time_of(const xp_thread_t *thread)
{
    return xp_clock_read(clock_of(thread));
}

int xp_cpu_timer_create(xp_thread_t *thread)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = XP_SAMPLE_SIGNAL,
        .sigev_value.sival_int = (int)xp_thread_index(thread),
        ._sigev_un._tid = thread->tid,
    };
    int timer;

    if (syscall(SYS_timer_create, clock_of(thread), &event, &timer) != 0) {
        return errno;
    }
    thread->timer = timer;
    return 0;
}

int xp_cpu_timer_set(const xp_thread_t *thread, uint64_t first_ns, uint64_t period_ns)
{
    struct itimerspec when = {timespec_of(period_ns), timespec_of(first_ns)};

    return syscall(SYS_timer_settime, thread->timer, 0, &when, NULL) == 0 ? 0 : errno;
}

void xp_cpu_timer_delete(xp_thread_t *thread)
{
    if (thread->timer >= 0) {
        syscall(SYS_timer_delete, thread->timer);
        thread->timer = -1;
    }
}

/* The first expiry is random, or a thread that uses less than one interval would never show. */
static int watch(xp_thread_t *thread, const xp_session_t *session)
{
    uint64_t interval = session->options.interval;
    uint64_t random = xp_clock_now();
    int error = xp_cpu_timer_create(thread);

    return error ? error
                 : xp_cpu_timer_set(thread, 1 + xp_random_below(&random, interval), interval);
}

static void on_signal(xp_thread_t *thread, const xp_session_t *session, const siginfo_t *info,
                      const xp_position_t *position)
{
    uint64_t samples = 1 + (uint64_t)(info->si_overrun > 0 ? info->si_overrun : 0);

    xp_sample_self(thread, position, (xp_weight_t){samples, samples * session->options.interval});
}

const xp_sample_source_t xp_cpu_source = {
    .watch = watch,
    .unwatch = xp_cpu_timer_delete,
    .on_signal = on_signal,
};
